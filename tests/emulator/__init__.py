"""Runs the real kernels and the real CUDA backend on a CPU. See docs/cuda.md."""

from gpudetect.backend.cuda import CudaBackend
from tests.emulator.standin import StandIn

__all__ = ["StandIn", "emulated_backend"]


def emulated_backend(seed=0):
    """A `CudaBackend` whose ``cupy`` is a `StandIn`. The seed orders the blocks and threads."""
    return CudaBackend(cupy=StandIn(seed))
