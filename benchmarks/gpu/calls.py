"""Latency and throughput of whole calls, from decoded pixels to boxes on the host."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import MODELS, milliseconds, print_table
from benchmarks.gpu.bench import Bench, Size, compared, name_of, repeated
from gpudetect import Detector
from gpudetect.model import DEFAULT_MODEL

_MEMORIES = "pinned", "pageable", "device"


def report(bench: Bench) -> None:
    """The headline figures first, and then other sizes and the other models."""
    print(f"\n{bench.backend.describe()}")
    size, other_sizes = bench.plan.size, bench.plan.other_sizes

    def latencies(title: str, cases: list[tuple[str, Size]]) -> None:
        rows = (bench.row([m, name_of(s)], 4, partial(_latency, bench, m, s)) for m, s in cases)
        header = ["Model", "Size", "Boxes as on the CPU", "Median ms", "95th percentile", "CPU, ms"]
        print_table(title, header, rows)

    def throughputs(title: str, cases: list[tuple[Size, str]]) -> None:
        rows = (bench.row([name_of(s), m], 3, partial(_throughput, bench, s, m)) for s, m in cases)
        header = ["Size", "Frames are in", "Boxes as on the CPU", "Batch", "Frames per second"]
        print_table(title, header, rows)

    latencies("One frame from a host array", [(DEFAULT_MODEL, size)])
    throughputs(
        f"Batches of {DEFAULT_MODEL}",
        [(size, memory) for memory in _MEMORIES] + [(other, "pinned") for other in other_sizes],
    )
    latencies(
        "One frame, at other sizes and by the other models",
        [(DEFAULT_MODEL, other) for other in other_sizes] + [(m, size) for m in MODELS[1:]],
    )


def _latency(bench: Bench, model: str, size: Size) -> list[str]:
    gpu, cpu, frames = Detector(model, bench.backend), Detector(model, "numpy"), bench.frames(size)
    expected, times = list(map(cpu, frames)), bench.milliseconds(gpu, frames)
    agreement = compared(list(map(gpu, frames)), expected)
    median, slow = np.percentile(times, (50, 95))
    if (model, size) == (DEFAULT_MODEL, bench.plan.size):
        note = f"{len(frames)} photographs; {bench.backend.describe()}"
        bench.results.add_figure("latency", median, note)
    on_cpu = np.median([milliseconds(cpu, [frame], 1) for frame in frames])
    return [agreement, f"{median:.2f}", f"{slow:.2f}", f"{on_cpu:.2f}"]


def _throughput(bench: Bench, size: Size, memory: str) -> list[str]:
    gpu, frames, batch = Detector(backend=bench.backend), bench.frames(size), bench.batch_size(size)
    cupy = bench.backend.cupy
    place = {"pinned": partial(pinned, cupy), "pageable": np.asarray, "device": cupy.asarray}
    many = repeated(list(map(place[memory], frames)), batch * bench.plan.batches)
    rate = 1000 * len(many) / np.median(bench.milliseconds(gpu.batch, [many]))
    agreement = compared(gpu.batch(many), Detector(backend="numpy").batch(frames))
    if (size, memory) == (bench.plan.size, "pinned"):
        bench.results.add_figure("throughput", rate, f"batches of {batch}, in colour")
    return [agreement, str(batch), f"{rate:.1f}"]


def pinned(cupy: Any, frame: np.ndarray) -> np.ndarray:
    """A copy in page-locked host memory."""
    memory = cupy.cuda.alloc_pinned_memory(frame.nbytes)
    copy = np.frombuffer(memory, frame.dtype, frame.size).reshape(frame.shape)
    copy[...] = frame
    return copy
