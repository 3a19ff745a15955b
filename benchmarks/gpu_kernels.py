"""The time of each of our kernels, against the measured bandwidth of a copy on the device."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import print_table
from benchmarks.gpu_bench import Bench, compared, name_of
from gpudetect import Detector
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.planes import CHANNELS, Frame, Planes

_MASKS, _FIRST_RUNS = 8 / 16, 4 / 16
_BYTES_A_PIXEL = {
    "build_pyramid": 1,
    "toggle": 2,
    "mark_runs": 1 + _MASKS + 1 / 16,
    "join_runs": _MASKS + _FIRST_RUNS,
    "keep_strong": _MASKS + _FIRST_RUNS,
    "number_regions": _MASKS + _FIRST_RUNS,
    "measure_regions": 1 + _MASKS + _FIRST_RUNS,
}
"""The least that a kernel must read and write for each pixel of the planes, in any picture."""


def kernels(bench: Bench) -> None:
    """One batch of the default model. CuPy's own kernels are not in the table."""
    backend, frames = (
        CudaBackend(bench.backend.cupy),
        bench.frames(bench.usual, bench.batch(bench.usual)),
    )
    cupy, detector = backend.cupy, Detector(backend=backend)
    source, target = (cupy.zeros(2 ** (12 if bench.emulated else 28), np.uint8) for _ in range(2))

    def copy() -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def between_events(work: Callable[[], None]) -> tuple[Any, Any]:
        # The copy keeps the device busy while the host queues the rest, and empties the cache.
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        copy()
        start.record()
        work()
        end.record()
        return start, end

    def elapsed(start: Any, end: Any) -> float:
        end.synchronize()
        return cupy.cuda.get_elapsed_time(start, end)

    copy_time = np.median([elapsed(*between_events(copy)) for _ in range(bench.rounds + 2)])
    bytes_a_ms = 2 * source.nbytes / copy_time

    compared(detector.batch(frames), Detector(backend="numpy").batch(bench.frames(bench.usual)))
    launch, events = backend.device.launch, []
    backend.device.launch = lambda name, *arguments: events.append(
        (name, between_events(lambda: launch(name, *arguments)))
    )
    times = defaultdict(lambda: np.zeros(bench.rounds))
    for turn in range(bench.rounds):
        events.clear()
        detector.batch(frames)
        for name, pair in events:
            times[name][turn] += elapsed(*pair)

    settings = detector.model.settings.segment
    channels = [CHANNELS[name] for name in settings.channels]
    pixels = Planes.for_frames([Frame(f) for f in frames], channels, settings.smallest_side).size
    traffic = {name: share * pixels for name, share in _BYTES_A_PIXEL.items()}
    traffic["build_pyramid"] += sum(frame.nbytes for frame in frames)
    launches = Counter(name for name, _ in events)
    rows = [
        [
            name,
            launches[name],
            f"{1000 * spent:.1f}",
            f"{spent * bytes_a_ms / (2 * pixels):.2f}",
            f"{traffic[name] / spent / bytes_a_ms:.0%}" if name in traffic else "",
        ]
        for spent, name in sorted(((np.median(t), name) for name, t in times.items()), reverse=True)
    ]
    title = f"Kernels for {len(frames)} frames of {name_of(bench.usual)}. "
    title += f"A copy reads and writes {bytes_a_ms / 1e6:.0f} GB/s"
    header = ["Kernel", "Launches", "µs in all", "In copies of the planes", "Share of bandwidth"]
    print_table(title, header, rows)
