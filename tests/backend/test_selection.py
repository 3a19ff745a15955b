"""Choosing a backend, `auto`'s way back to the CPU, and ``gpudetect info --check``."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from typer.testing import CliRunner

from gpudetect import BackendError, Detector, demo
from gpudetect.backend import choose, selection
from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cuda.primitives import CudaPrimitives
from gpudetect.cli import application
from gpudetect.io import ImageError, load_frame
from gpudetect.model import shipped_models
from tests.backend.helpers import CudaError, first_pixels, plain, sign
from tests.emulator import StandIn

NO_CUBLAS = ImportError("\n======\nlibcublas.so.12: cannot open shared object file\nat some length")
FAULT = CudaError(700, "cudaErrorIllegalAddress")


@pytest.fixture
def cupy(monkeypatch):
    """A machine with two emulated GPUs, on which no backend has been opened."""
    cupy = StandIn(devices=2)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(selection, "find_spec", lambda name: name)
    monkeypatch.setattr(selection, "_open", cache(selection._open.__wrapped__))
    monkeypatch.delenv(selection.ENVIRONMENT_VARIABLE, raising=False)
    return cupy


def outcomes(images, work=first_pixels):
    with Batcher(choose()[0], load_frame, work) as batcher:
        return [future.exception() or future.result() for future in batcher.map(images)]


def break_kernels(monkeypatch, error):
    def launch(*_):
        raise error

    monkeypatch.setattr(CudaPrimitives, "launch", launch)


@pytest.mark.usefixtures("cupy")
def test_the_name_chooses_the_device():
    assert Detector(backend="cuda:1").backend.describe() == "GPU 1: Emulated GPU, sm_00, 8 GiB"
    assert (choose()[0].name, choose()[1]) == ("cuda", "CuPy found a device")
    with pytest.raises(BackendError, match="device 2 does not work: the devices here are 0, 1"):
        choose("cuda:2")
    with pytest.raises(BackendError, match="must be one of"):
        choose("cuda:-1")


def test_the_cuda_backend_imports_without_cupy_and_says_what_is_missing():
    script = (
        "import sys; sys.modules['cupy'] = None\n"
        "import gpudetect.backend.cuda; gpudetect.backend.choose('cuda')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert "cannot run (CuPy is not installed): install" in done.stderr.splitlines()[-1]


def test_a_broken_installation_is_one_line(cupy, caplog):
    def missing(**_):
        raise OSError("\n======\nlibnvrtc.so.12 was not found\nat some length")

    cupy.RawModule, cause = missing, "no CUDA device works: libnvrtc.so.12 was not found"
    with pytest.raises(BackendError, match=rf"\({cause}\)"):
        choose("cuda")
    assert choose()[0].name == "numpy"
    assert caplog.messages == [f"Using the CPU: CuPy is installed, but {cause}"]


@pytest.mark.parametrize("has_worked", [False, True])
def test_auto_gives_way_to_the_cpu_when_cublas_is_missing(cupy, caplog, has_worked):
    cupy.cublas_error = NO_CUBLAS
    if has_worked:
        assert outcomes([plain(1)]) == [1]
    images = [sign(), cupy.asarray(sign())]
    found, expected = Detector("fabrizio").batch(images), Detector("fabrizio", "numpy")(sign())
    assert len(expected)
    for each in found:
        np.testing.assert_array_equal(each.quads, expected.quads)
    assert choose()[0].name == "numpy"
    (line,) = caplog.messages
    assert line.startswith("Using the CPU: the GPU failed at first use (cuBLAS does not work")
    assert "libcublas.so.12" in line
    assert "\n" not in line


def test_cuda_by_name_does_not_give_way(cupy):
    cupy.cublas_error = NO_CUBLAS
    with pytest.raises(BackendError, match="cuBLAS does not work"):
        Detector("fabrizio", "cuda")(sign())


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("error", [FAULT, TypeError("a change in CuPy"), MemoryError()], ids=repr)
def test_any_failure_at_first_use_is_logged_once(monkeypatch, caplog, error):
    break_kernels(monkeypatch, error)
    assert outcomes(map(plain, range(70))) == list(range(70))
    assert choose()[0].name == "numpy"
    assert len(caplog.messages) == 1


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize("error", [FAULT, MemoryError()], ids=repr)
def test_a_fault_after_the_device_has_worked_is_an_error(monkeypatch, caplog, error):
    assert outcomes([plain(1)]) == [1]
    break_kernels(monkeypatch, error)
    assert list(map(type, outcomes([plain(2)]))) == [type(error)]
    assert (choose()[0].name, caplog.messages) == ("cuda", [])


def test_a_first_batch_that_is_too_large_only_shrinks(cupy, caplog):
    choose()
    cupy.heap.limit = 200_000
    assert outcomes([plain(value, (200, 320)) for value in range(4)]) == list(range(4))
    assert (choose()[0].name, caplog.messages) == ("cuda", [])


@pytest.mark.usefixtures("cupy")
def test_bad_input_does_not_turn_auto_to_the_cpu(caplog):
    def refusing(ops, frames):
        raise ValueError("no backend takes this")

    with pytest.raises(ImageError):
        Detector()(b"not a picture")
    with pytest.raises(ValueError, match="holds no pixel"):
        Detector()(plain(1), roi=(50, 50, 60, 60))
    assert list(map(str, outcomes([plain(1)], refusing))) == ["no backend takes this"]
    assert (choose()[0].name, caplog.messages) == ("cuda", [])


@pytest.fixture
def check(cupy, monkeypatch):
    """Runs ``gpudetect info --check`` on a part of the demo, as the emulator is slow."""
    picture = sign()
    monkeypatch.setattr(demo, "sample", lambda: (picture, None))

    def invoke(*options, status=0):
        line = ["info", "--check", *options]
        result = CliRunner().invoke(application(), line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def test_the_check_counts_the_same_boxes_for_every_model(check):
    counts = json.loads(check("--json").stdout)["check"]
    assert list(counts) == shipped_models()
    assert all(each["same"] == each["boxes"] > 5 for each in counts.values())


def test_the_check_fails_on_wrong_boxes(check, monkeypatch):
    product = CudaPrimitives.product
    monkeypatch.setattr(CudaPrimitives, "product", lambda *given: product(*given) * 0 - 9)
    result = check(status=1)
    lines = dict(line.split("  ", 1) for line in result.stdout.splitlines())
    assert lines["check fabrizio"].strip().startswith("0 of ")
    assert "differ from the CPU's for fabrizio" in result.stderr
    assert "scene" not in result.stderr


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_the_check_does_not_pass_by_using_the_cpu(check, monkeypatch, name):
    break_kernels(monkeypatch, FAULT)
    result = check("--backend", name, status=2)
    assert "the GPU cannot run" in result.stderr
    assert "cudaErrorIllegalAddress" in result.stderr


def test_the_check_needs_a_device(check):
    assert "--check needs a GPU" in check("--backend", "numpy", status=2).stderr
