"""Runs the parts of the benchmark in turn, each in a process of its own and with a deadline.

A fault on the device spoils the rest of its process, and a kernel that hangs cannot be interrupted.
This way, either costs only the rest of one part.
"""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.gpu.bench import Bench


class Part(NamedTuple):
    """A function that prints its tables, and its share of the time."""

    report: Callable[[Bench], None]
    share: float


def run_parts(parts: dict[str, Part], bench: Bench, seconds: float) -> None:
    """Run them all within ``seconds``. What one leaves of its share goes to the next."""
    deadline, total = time.monotonic(), sum(part.share for part in parts.values())
    for name, part in parts.items():
        start, deadline = time.monotonic(), deadline + seconds * part.share / total
        process = multiprocessing.get_context("spawn").Process(
            target=_run, args=(name, part, bench)
        )
        process.start()
        process.join(deadline - start)
        if process.is_alive():
            process.kill()
            process.join()
            bench.results.add_problem(f"{name}: stopped at its time limit")
        elif process.exitcode:
            bench.results.add_problem(f"{name}: its process ended with status {process.exitcode}")
        print(f"\n({name} took {time.monotonic() - start:.0f} s)", flush=True)


def _run(name: str, part: Part, bench: Bench) -> None:
    with bench.reporting(name):
        part.report(bench)
