"""Compiled loops, and their machine code on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest

from gpudetect.backend.cpu import machine_code
from gpudetect.backend.cpu.loops import Loop, compiled

EVERY_MODEL = """
import sys
from gpudetect import Detector, demo, model
for name in model.shipped_models():
    assert Detector(name, "numpy")(demo.sample()[0], level="char").mask().any()
print("numba" in sys.modules)
"""


@compiled
def twice(x):
    return 2 * x


def scale_rows(rows, factor, source, target):
    for y in range(rows):
        for x in range(source.shape[1]):
            target[y, x] = twice(source[y, x]) * factor


def allocating(out):
    out[0] = np.arange(out[0]).sum()


def scaled(source, factor=3):
    target = np.zeros(source.shape)
    Loop(scale_rows)(len(source), factor, source, target)
    return target


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "gpudetect"


@pytest.mark.usefixtures("folder")
def test_one_loop_takes_any_dtype_and_both_kinds_of_number():
    loop, source = Loop(scale_rows), np.arange(-6, 6).reshape(3, 4)
    for dtype, factor in (np.int16, np.int32(-3)), (np.float32, 0.25), (bool, 2**40):
        target = np.zeros((3, 4))
        loop(2, factor, source.astype(dtype), target)
        assert np.array_equal(target[:2], 2.0 * source[:2].astype(dtype) * factor)
        assert not target[2].any()


def test_a_strided_array_is_refused():
    with pytest.raises(TypeError, match="contiguous"):
        scaled(np.ones((4, 4))[:, ::2])


def test_stored_code_is_used_until_it_is_damaged_or_the_source_changes(folder, monkeypatch):
    def compiles():
        before = file.stat().st_ino
        assert (scaled(np.ones((2, 3))) == 6).all()
        return file.stat().st_ino != before

    scaled(np.ones((2, 3)))
    (file,) = folder.iterdir()
    assert not compiles()
    file.write_bytes(file.read_bytes()[:-100])
    assert compiles()
    monkeypatch.setattr(machine_code, "_sources", lambda: b"other")
    assert compiles()
    assert list(folder.iterdir()) == [file]


def test_loops_run_where_nothing_can_be_stored(folder):
    folder.write_text("in the way")
    assert (scaled(np.ones((2, 3))) == 6).all()


def test_code_that_needs_numba_runs_and_is_not_stored(folder):
    out = np.array([5])
    Loop(allocating)(out)
    assert out[0] == 10
    assert not folder.exists()


def test_a_second_process_runs_every_model_without_numba():
    line = [sys.executable, "-c", EVERY_MODEL]
    subprocess.run(line, check=True, capture_output=True)
    assert subprocess.check_output(line, text=True).strip() == "False"


@pytest.mark.parametrize(("value", "expected"), [("3", "3"), ("0", None), ("many", None)])
def test_the_number_of_threads_can_be_set(value, expected):
    code = "from gpudetect.backend.cpu import threads as t; print(t.workers(), t.core_count())"
    environment = os.environ | {"NUMBA_NUM_THREADS": value}
    workers, cores = subprocess.check_output([sys.executable, "-c", code], env=environment).split()
    assert workers.decode() == (expected or cores.decode())
