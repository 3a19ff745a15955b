"""NVRTC builds the product's source for real GPUs, which needs none to be present."""

import re

import pytest

from gpudetect.backend import arrays, hog, protocol
from gpudetect.backend.cuda import batch, device, networks, patches, pyramid, runs, thresholds
from gpudetect.backend.cuda.source import OPTIONS, assemble
from gpudetect.backend.planes import PLANE, ROW_ALIGNMENT
from tests.emulator.compiler import kernel_names

# What CuPy adds to the options of every module.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


@pytest.fixture(scope="module")
def nvrtc():
    nvrtc = pytest.importorskip("cupy").cuda.nvrtc
    try:
        nvrtc.getVersion()
    except (RuntimeError, OSError) as error:
        pytest.skip(f"needs NVRTC: {error}")
    return nvrtc


@pytest.mark.parametrize("architecture", ["sm_75", "sm_87", "sm_90"])
def test_kernels_compile_without_warnings_or_spills(nvrtc, architecture):
    source = assemble()
    program = nvrtc.createProgram(source, "kernels.cu", (), ())
    options = *OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"
    try:
        nvrtc.compileProgram(program, options)
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    log = nvrtc.getProgramLog(program)
    nvrtc.destroyProgram(program)

    assert "warning" not in log
    usage = r"properties for (\w+)\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    local_memory = {name: int(stack) + int(spill) for name, stack, spill in re.findall(usage, log)}
    assert local_memory == dict.fromkeys(kernel_names(source), 0)


def test_python_and_the_kernels_agree_on_their_constants():
    constants = re.findall(r"constexpr (?:int|float) (\w+) = ([\d.]+)f?;", assemble())
    in_cuda = {name: float(value) for name, value in constants}
    modules = arrays, hog, protocol, batch, device, networks, patches, pyramid, runs, thresholds
    in_python = {n: value for m in modules for n, value in vars(m).items() if n in in_cuda}
    assert len(in_python) >= 30
    assert in_python == {name: in_cuda[name] for name in in_python}
    assert in_cuda["CHUNK"] == ROW_ALIGNMENT


@pytest.mark.parametrize(
    ("struct", "record", "extra"),
    [
        ("Region", protocol.REGION, []),
        ("Patch", protocol.PATCH, []),
        ("Plane", PLANE, ["first_tile"]),
    ],
)
def test_python_and_the_kernels_agree_on_their_records(struct, record, extra):
    body = re.search(rf"struct {struct} \{{(.*?)\}}", assemble(), re.DOTALL)[1]
    fields = [
        (name, {"int": "<i4", "i64": "<i8"}[kind])
        for kind, names in re.findall(r"(\w+) (.*?);", body)
        for name in names.split(", ")
    ]
    assert fields == [*record.descr, *((name, "<i8") for name in extra)]
