"""Latency and throughput of whole calls, from host arrays to boxes on the host."""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks.common import MODELS, milliseconds, print_table
from benchmarks.gpu_bench import Bench, Size, compared, name_of, require
from gpudetect import Detections, Detector
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.cuda.graphs import RUNS_BEFORE_RECORDING
from gpudetect.backend.cuda.transfers import pinned

_BATCHES = 6
"""Enough that most of them overlap another's upload."""


def whole_calls(bench: Bench) -> None:
    """The default model at every size, and the others at the usual one."""
    cases = [(MODELS[0], size) for size in bench.sizes] + [(m, bench.usual) for m in MODELS[1:]]
    rows = (
        bench.row(
            [model, name_of(size), "graphs" if graphs else "launches"],
            5,
            partial(_measured, bench, model, size, graphs),
        )
        for model, size in cases
        for graphs in (False, True)
    )
    header = ["Model", "Size", "By", "Words as on the CPU", "ms for one frame", "Batch"]
    header += ["Frames a second, pinned", "Frames a second, pageable"]
    print_table("Whole calls, from host arrays to boxes on the host", header, rows)


def _measured(bench: Bench, model: str, size: Size, graphs: bool) -> list[str]:
    bench.backend.cupy.get_default_memory_pool().free_all_blocks()
    backend, batch = CudaBackend(bench.backend.cupy, graphs=graphs), bench.batch(size)
    backend.limit.pixels = batch * size[0] * size[1]
    detector, frames = Detector(model, backend), bench.frames(size)
    expected = Detector(model, "numpy").batch(frames, level="word")

    def words(images: list[np.ndarray]) -> list[Detections]:
        return detector.batch(images, level="word")

    def timed(calls: list[list[np.ndarray]], rounds: int) -> tuple[str, float]:
        """The agreement and the milliseconds a call, once graphs have had their chance."""
        for _ in range(RUNS_BEFORE_RECORDING if graphs else 0):
            words(calls[-1][:batch])
        replays = backend.runner.replays if graphs else 0
        agreement = compared([found for call in calls for found in words(call)], expected)
        spent = milliseconds(words, calls, rounds)
        require(not graphs or backend.runner.replays > replays, "no graph was kept: see the log")
        return agreement, spent

    agreement, latency = timed([[frame] for frame in frames], bench.rounds)
    rates, count = [], batch * (2 if bench.emulated else _BATCHES)
    for sources in ([_pinned(backend, frame) for frame in frames], frames):
        many = [sources[index % len(sources)] for index in range(count)]
        rates.append(1000 * count / timed([many], min(bench.rounds, 3))[1])
    return [agreement, f"{latency:.2f}", str(batch), *(f"{rate:.1f}" for rate in rates)]


def _pinned(backend: CudaBackend, frame: np.ndarray) -> np.ndarray:
    copy = pinned(backend.device, frame.nbytes).reshape(frame.shape)
    copy[...] = frame
    return copy
