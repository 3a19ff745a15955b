"""The GPU benchmark, rehearsed on the emulator."""

import pytest

from benchmarks import gpu, gpu_stock
from benchmarks.gpu_bench import Bench
from gpudetect.demo import sample
from tests.emulator import emulated_backend


@pytest.fixture
def bench():
    size, pictures = (260, 70), [sample()[0][120:190, 360:620]]
    return Bench(emulated_backend(), pictures, [size], size, 1, emulated=True, frames_a_batch=1)


def test_the_libraries_find_our_regions_and_each_kernel_is_timed(bench, capsys):
    gpu.TABLES["stock"](bench)
    gpu.TABLES["kernels"](bench)
    printed = capsys.readouterr().out
    assert (bench.failures, "skipped" in printed) == ([], False)
    assert " 0 regions" not in printed
    assert "| toggle | 1 |" in printed


def test_a_wrong_or_missing_library_is_not_timed(bench, capsys, monkeypatch):
    monkeypatch.setattr(gpu_stock, "_by_cupyx", lambda *_: [])
    monkeypatch.setattr(gpu_stock, "_by_cucim", lambda *_: __import__("cucim.absent"))
    gpu.TABLES["stock"](bench)
    assert bench.failures == ["cupyx"]
    assert "skipped: No module named" in capsys.readouterr().out
