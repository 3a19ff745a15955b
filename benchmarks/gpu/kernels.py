"""The time of everything that runs on the device: our kernels, CuPy's, cuBLAS's, and copies.

PyTorch's profiler reads NVIDIA's CUPTI, which sees every kernel that the process launches.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from benchmarks.common import MODELS, print_table
from benchmarks.gpu.bench import Bench, UnavailableError, name_of, repeated
from benchmarks.gpu.calls import pinned
from gpudetect import Detector
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.model import DEFAULT_MODEL

_MASKS, _FIRST_RUNS = 8 / 16, 4 / 16
_BYTES_PER_PIXEL = {
    "build_pyramid": 1,
    "toggle": 2,
    "mark_runs": 1 + _MASKS + 1 / 16,
    "join_runs": _MASKS + _FIRST_RUNS,
    "keep_strong": _MASKS + _FIRST_RUNS,
    "number_regions": _MASKS + _FIRST_RUNS,
    "measure_regions": 1 + _MASKS + _FIRST_RUNS,
}
"""The least that a kernel must read and write for each pixel of the planes, in any picture."""
_MOST_ROWS = 24
_LONGEST_NAME = 48


def report(bench: Bench) -> None:
    """A batch of the default model, and then single frames of each model."""
    size, bandwidth = bench.plan.size, _copy_bandwidth(bench)
    print(f"\nA copy on the device reads and writes {bandwidth / 1e3:.0f} GB/s")
    frames = [pinned(bench.backend.cupy, frame) for frame in bench.frames(size)]
    cases = [(DEFAULT_MODEL, [repeated(frames, bench.batch_size(size))])]
    cases += [(model, [[frame] for frame in frames]) for model in MODELS]
    for model, calls in cases:
        title = f"Kernels of {model}, {len(calls[0])} x {name_of(size)}"
        with bench.reporting(title):
            detector = Detector(model, bench.backend)
            wall = 1000 * bench.milliseconds(detector.batch, calls).mean()
            calls = calls * bench.plan.passes
            floors = {name: n / bandwidth for name, n in _traffic(detector, calls[0]).items()}
            rows = kernel_rows(_profile(detector.batch, calls), len(calls), floors)
            header = ["Kernel", "Launches", "µs", "Share", "Of the copy's bandwidth"]
            print_table(f"{title}: means for a call, which takes {wall:.0f} µs", header, rows)


def kernel_rows(
    launches: Iterable[tuple[str, float]], calls: int, floors: dict[str, float]
) -> list[list[str]]:
    """A table's rows: the slowest kernels, then the others together, and then the total.

    Args:
        launches: Each one's name and microseconds.
        calls: The number of calls that made them. The table has the means for one call.
        floors: For some kernels, the microseconds that a copy takes to move their bytes.
    """
    by_name = defaultdict(list)
    for name, microseconds in launches:
        by_name[name].append(microseconds)
    groups = sorted(by_name.items(), key=lambda group: -sum(group[1]))
    every = [spent for _, times in groups for spent in times]
    if others := [spent for _, times in groups[_MOST_ROWS:] for spent in times]:
        groups[_MOST_ROWS:] = [("All others", others)]
    return [
        [
            name[:_LONGEST_NAME],
            f"{len(times) / calls:.1f}",
            f"{sum(times) / calls:.1f}",
            f"{sum(times) / sum(every):.0%}",
            f"{floors[name] * calls / sum(times):.0%}" if name in floors else "",
        ]
        for name, times in [*groups, ("Total", every)]
    ]


def _profile(work: Callable[[Any], object], inputs: list[Any]) -> list[tuple[str, float]]:
    """The name and microseconds of each kernel and copy, while ``work`` takes each input."""
    import torch

    with torch.profiler.profile() as profile:
        for given in inputs:
            work(given)
    on_device = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    if not on_device:
        raise UnavailableError(f"the profiler of PyTorch {torch.__version__} saw no CUDA kernel")
    return [(event.name, event.time_range.elapsed_us()) for event in on_device]


def _traffic(detector: Detector, frames: list[np.ndarray]) -> dict[str, float]:
    """The bytes that each kernel of the segmentation must move."""
    settings = detector.model.settings.segment
    channels = [CHANNELS[name] for name in settings.channels]
    pixels = Planes.for_frames(list(map(Frame, frames)), channels, settings.smallest_side).size
    traffic = {name: share * pixels for name, share in _BYTES_PER_PIXEL.items()}
    traffic["build_pyramid"] += sum(frame.nbytes for frame in frames)
    return traffic


def _copy_bandwidth(bench: Bench) -> float:
    """Bytes read and written per microsecond, by a copy far larger than the device's cache."""
    cupy, length = bench.backend.cupy, 2 ** (12 if bench.plan.is_rehearsal else 30)
    source, target = cupy.ones(length, np.uint8), cupy.empty(length, np.uint8)

    def copy(_: object) -> None:
        target.data.copy_from_device_async(source.data, length)
        cupy.cuda.get_current_stream().synchronize()

    return 2 * length / (1000 * np.median(bench.milliseconds(copy, [None])))
