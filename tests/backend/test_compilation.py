"""NVRTC builds the product's source for real GPUs, which needs none to be present."""

import re

import pytest

from gpudetect.backend import protocol
from gpudetect.backend.cuda import (
    batch,
    capacities,
    device,
    moves,
    patches,
    pyramid,
    recordable,
    runs,
    toggle,
    views,
)
from gpudetect.backend.cuda.fused import group
from gpudetect.backend.cuda.source import OPTIONS, assemble
from gpudetect.backend.planes import ROW_ALIGNMENT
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
    source = assemble()
    in_cuda = {n: int(value) for n, value in re.findall(r"constexpr int (\w+) = (\d+);", source)}
    modules = protocol, batch, capacities, device, patches, pyramid, recordable, runs, toggle
    modules += group, moves, views
    in_python = {n: value for m in modules for n, value in vars(m).items() if n in in_cuda}
    assert len(in_python) >= 24
    assert in_python == {name: in_cuda[name] for name in in_python}
    assert in_cuda["CHUNK"] == ROW_ALIGNMENT
    columns = re.search(r"enum class Column \{(.*?)\}", source, re.DOTALL)[1]
    assert tuple(re.findall(r"\w+", columns)) == protocol.REGION_COLUMNS
