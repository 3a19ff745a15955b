"""The tests that need a GPU. Each one that fails or is skipped is a problem of the run."""

from __future__ import annotations

from typing import Any

from benchmarks.gpu.bench import Bench
from benchmarks.gpu.carried import CHECKOUT
from benchmarks.gpu.results import Results

_PATHS = "tests/backend", "tests/test_binarize.py"
_SELECTION = "gpu and not emulated and not another_device"
"""The cases that take the fixtures' ``gpu`` backend, and that need no second card."""


def report(bench: Bench) -> None:
    """Run them."""
    run([*(str(CHECKOUT / path) for path in _PATHS), "-k", _SELECTION], bench.results)


def run(arguments: list[str], results: Results) -> None:
    """Run pytest in this process, and record whatever did not pass."""
    import pytest

    before = len(results.problems())
    options = ["-q", "--tb=short", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    status = pytest.main([*arguments, *options], plugins=[_Recorder(results)])
    if status and len(results.problems()) == before:
        results.add_problem(f"tests: pytest ended with status {int(status)}")


class _Recorder:
    """A plugin of pytest. It records each outcome at once, since time may run out."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed:
            self._results.add_problem(f"{report.nodeid}: {report.outcome.upper()}")

    pytest_collectreport = pytest_runtest_logreport
