"""The GPU benchmark's own logic, with the emulator or the CPU in the card's place."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import measure

from benchmarks.gpu import backend_tests, calls, carried, kernels, stock
from benchmarks.gpu.bench import Bench, Plan, UnavailableError, compared
from benchmarks.gpu.parts import Part, run_parts
from benchmarks.gpu.results import Results, print_summary
from gpudetect import Detector
from gpudetect.backend.cpu import CPU
from gpudetect.backend.planes import Frame
from gpudetect.demo import sample
from gpudetect.model import Model
from gpudetect.pipeline.regions import Pyramid
from tests.emulator import emulated_backend

SIZE = 260, 70


@pytest.fixture(scope="module")
def sign():
    return sample()[0][120:190, 360:620].copy()


@pytest.fixture
def bench(tmp_path, sign):
    Image.fromarray(sign).save(tmp_path / "sign.png")
    plan = Plan(SIZE, (), batches=1, passes=1, seconds=0, is_rehearsal=True)
    return Bench(emulated_backend, [tmp_path / "sign.png"], plan, Results(tmp_path / "results"))


def test_whole_calls_give_their_headline_figures(bench, monkeypatch):
    monkeypatch.setattr(calls, "MODELS", ["scene"])
    monkeypatch.setattr(calls, "_MEMORIES", ["pinned"])
    calls.report(bench)
    assert bench.results.problems() == []
    assert len(bench.results.figures("latency")) == 1
    assert [note for _, note in bench.results.figures("throughput")] == ["batches of 2, in colour"]


def test_boxes_that_are_not_the_cpus_fail_and_so_does_having_none(sign):
    detector = Detector(backend="numpy")
    found, moved, blank = detector.batch([sign, np.roll(sign, 9, 0), np.zeros_like(sign)])
    assert compared([found, found], [found]) == f"{2 * len(found)} of {2 * len(found)}"
    for wrong in moved, blank:
        with pytest.raises(AssertionError, match="only 0 of"):
            compared([wrong], [found])
    with pytest.raises(UnavailableError, match="no text"):
        compared([blank], [blank])


@pytest.mark.parametrize("route", [stock.by_cupyx, stock.by_cucim], ids=["ndimage", "skimage"])
def test_the_stock_libraries_are_asked_for_our_regions(sign, route):
    settings = Model.load("scene").settings.segment
    pyramid = Pyramid.build(CPU, [Frame(sign)], settings)
    ours, planes = stock.our_regions(pyramid, settings, CPU), stock.planes_of(np, pyramid)
    theirs = stock.their_regions(stock.Libraries(np, ndimage, measure), route, settings, planes)
    assert len(ours) > 20
    assert stock.are_same(theirs, ours)
    assert not stock.are_same(theirs, ours[1:])


def test_every_launch_counts_toward_the_table_of_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "_MOST_ROWS", 2)
    call = [("cupy_exp", 10), ("sgemm", 20), ("toggle", 40), ("sgemm", 25), ("Memcpy HtoD", 5)]
    assert kernels.kernel_rows(call * 3, 3, {"toggle": 30}) == [
        ["sgemm", "2.0", "45.0", "45%", ""],
        ["toggle", "1.0", "40.0", "40%", "75%"],
        ["All others", "2.0", "15.0", "15%", ""],
        ["Total", "5.0", "100.0", "100%", ""],
    ]


def test_every_input_is_warmed_up_before_any_is_timed(bench):
    bench.plan, seen = bench.plan._replace(passes=3, is_rehearsal=False), []
    assert bench.milliseconds(seen.append, "ab").shape == (3, 2)
    assert "".join(seen) == "ab" * (1 + 3 + 3)


def test_a_skipped_or_failed_row_is_a_problem_and_spares_the_others(bench):
    rows = [
        bench.row(["absent"], 2, lambda: __import__("absent")),
        bench.row(["wrong"], 2, lambda: 1 / 0),
        bench.row(["right"], 2, lambda: ["1", "2"]),
    ]
    assert rows == [
        ["absent", "SKIPPED: No module named 'absent'", ""],
        ["wrong", "FAILED: ZeroDivisionError: division by zero", ""],
        ["right", "1", "2"],
    ]
    assert bench.results.problems() == [f"{row[0]}: {row[1]}" for row in rows[:2]]


def hang(_):
    time.sleep(300)


def crash(bench):
    bench.results.add_figure("latency", 2, "kept")
    os._exit(3)


def test_a_part_that_hangs_or_crashes_costs_only_itself(bench):
    run_parts({"hang": Part(hang, 1), "crash": Part(crash, 2000)}, bench, 200)
    assert bench.results.problems() == [
        "hang: stopped at its time limit",
        "crash: its process ended with status 3",
    ]
    assert bench.results.figures("latency") == [(2, "kept")]


def test_the_summary_holds_us_to_the_best_rival(bench, capsys):
    results = bench.results
    results.add_figure("latency", 2, "")
    results.add_figure("throughput", 3000, "")
    results.add_figure("peer throughput", 500, "eager")
    results.add_figure("peer throughput", 2000, "compiled")
    results.add_problem("cuCIM: SKIPPED")
    print_summary(results)
    printed = capsys.readouterr().out
    assert "| 4 | 1.5 | 2.00 | floor met |" in printed
    assert "| 3,000.00 | target met |" in printed
    assert "| 1.50 | SHORT OF THE FLOOR | compiled |" in printed
    assert "| 3 | 10 |  | not measured |" in printed
    assert "- cuCIM: SKIPPED" in printed


def test_missing_or_small_photographs_are_refused(tmp_path):
    with pytest.raises(ValueError, match="no JPEG or PNG"):
        carried.photographs_in(tmp_path)
    Image.new("L", (1920, 1080)).save(tmp_path / "a.JPG")
    assert carried.photographs_in(tmp_path) == [tmp_path / "a.JPG"]
    Image.new("L", (1280, 720)).save(tmp_path / "b.png")
    with pytest.raises(ValueError, match=r"b\.png is only 1280x720"):
        carried.photographs_in(tmp_path)


_WITHOUT_EXTRAS = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["av", "dask", "distributed", "rapidocr", "onnxruntime"]))
from benchmarks.gpu.__main__ import Results, backend_tests
backend_tests.run([sys.argv[1]], Results(Path(sys.argv[1], "results")))
"""


def test_it_needs_no_extras_and_records_each_test_that_does_not_pass(tmp_path):
    (tmp_path / "test_broken.py").write_text("import av")
    (tmp_path / "test_some.py").write_text(
        "import pytest\n"
        "def test_fails(): assert False\n"
        "def test_passes(): pass\n"
        "def test_skips(): pytest.skip()\n"
    )
    command = [sys.executable, "-c", _WITHOUT_EXTRAS, tmp_path]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=backend_tests.CHECKOUT, env=environment, check=True)
    assert [problem.rpartition("/")[2] for problem in Results(tmp_path / "results").problems()] == [
        "test_broken.py: FAILED",
        "test_some.py::test_fails: FAILED",
        "test_some.py::test_skips: SKIPPED",
    ]
