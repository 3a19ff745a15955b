"""Video: the commands' frames per second, how well decoding overlaps detection, and memory."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np

from benchmarks.common import machine, parser, print_table
from gpudetect import Detections, Detector
from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.limits import BatchLimit
from gpudetect.io import load_frame
from gpudetect.video.containers import open_container
from gpudetect.video.decoding import Recording
from gpudetect.video.sources import resolve

COMMAND = sys.executable, "-m", "gpudetect"
_GPU_BATCH_PIXELS = 2**26
_TABLES = "commands", "overlap", "memory"


def looped(clip: Path, frames: int, path: Path) -> Path:
    """The clip's pictures again and again, without encoding them anew."""
    with av.open(clip) as source, av.open(path, "w") as target:
        video = source.streams.video[0]
        stream, length = target.add_stream_from_template(video), video.duration
        for turn in range(-(-frames // video.frames)):
            source.seek(0)
            for packet in filter(lambda packet: packet.size, source.demux(video)):
                packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                packet.stream = stream
                target.mux(packet)
    return path


def rate(work: Callable[[], Iterable[object]], rounds: int) -> float:
    """The median of the items per second."""
    rates = []
    for _ in range(rounds):
        start = time.perf_counter()
        rates.append(sum(1 for _ in work()) / (time.perf_counter() - start))
    return float(np.median(rates))


def commands(clip: Path, scratch: Path, rounds: int) -> None:
    """Whole processes, from their start to their end."""
    with av.open(clip) as container:
        frames = range(container.streams.video[0].frames)
    lines = {
        "detect": ["detect"],
        "detect --tracks --crops": ["detect", "--tracks", "tracks.jsonl", "--crops", "crops"],
        "detect --draw": ["detect", "--draw", "drawn"],
        "redact": ["redact", "--output", "hidden.mp4"],
    }

    def run(*line: str) -> range:
        subprocess.run(
            [*COMMAND, *line, clip.resolve()], cwd=scratch, capture_output=True, check=True
        )
        return frames

    run("detect", "--stride", "100")  # Compiles the loops.
    rows = [[name, f"{rate(lambda s=line: run(*s), rounds):.1f}"] for name, line in lines.items()]
    print_table(f"{clip.name}, start-up and decoding included", ("Command", "Frames/s"), rows)


class _BatchedLikeCuda(NumpyBackend):
    """Batches as large, and as many at once, as on a GPU."""

    concurrency = CudaBackend.concurrency

    def __init__(self) -> None:
        self.limit = BatchLimit(_GPU_BATCH_PIXELS)


class SimulatedGpu(Detector):
    """Takes a set time for each frame without using the CPU, and gives the same boxes for all.

    Frames reach it through the real `Batcher`. Like a GPU, it has a queue: it does one batch at a
    time, and goes on to the next whether or not the thread that waits for the last has been woken.
    """

    def __init__(self, seconds: float, answer: Detections) -> None:
        super().__init__(backend=_BatchedLikeCuda())
        self._seconds, self._answer = seconds, answer
        self._queue, self._free_at = threading.Lock(), 0.0

    def batcher(self, **_: object) -> Batcher[Detections]:
        """See `Detector.batcher`."""
        return Batcher(self.backend, load_frame, self._wait)

    def _wait(self, _ops: object, frames: Sequence[object]) -> list[Detections]:
        with self._queue:
            start = max(self._free_at, time.perf_counter())
            done = self._free_at = start + self._seconds * len(frames)
        time.sleep(max(done - time.perf_counter(), 0))
        return [self._answer] * len(frames)


def overlap(clip: Path, rounds: int) -> None:
    """A stream against the slower of decoding to RGB and detecting in decoded frames."""

    def decoded() -> Iterable[np.ndarray]:
        (origin,) = resolve(clip)
        with open_container(origin) as container:
            pictures = Recording(container, origin, threaded=True).pictures()
            yield from (picture.pixels.rgb() for picture in pictures)

    frames, real = list(islice(decoded(), 140)), Detector()
    answer, rows = next(real.stream(clip)), []
    for times in None, 0.5, 1, 2:
        measured = []
        # The machine's speed drifts, so each round has its own yardsticks. Short rounds are noisy.
        for _ in range(4 * rounds if times else rounds):
            decoding = rate(decoded, 1)
            detector = SimulatedGpu(times / decoding, answer) if times else real
            alone = rate(partial(detector.batch, frames), 1)
            stream = rate(partial(detector.stream, clip), 1)
            measured.append((decoding, alone, stream, stream / min(alone, decoding)))
        *rates, share = np.median(measured, axis=0)
        simulated = f"Simulated, {times} times as slow as decoding"
        name = simulated if times else f"The detector, on {real.backend.name}"
        rows.append([name, *(f"{each:.0f}" for each in rates), f"{share:.0%}"])
    header = "Detection", "Decoding alone", "Detection alone", "Stream", "Of the slower"
    print_table("Frames per second", header, rows)


def memory(clip: Path, frames: int, scratch: Path) -> None:
    """The resident memory of ``detect`` with every output on. Linux only."""
    line = ["detect", looped(clip, frames, scratch / "long.mp4"), "--draw", "drawn"]
    line += ["--tracks", "tracks.jsonl", "--crops", "crops"]
    sizes = []
    with subprocess.Popen([*COMMAND, *line], cwd=scratch, stdout=subprocess.PIPE) as process:
        for _ in process.stdout:
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes.append(int(status.partition("VmRSS:")[2].partition("kB")[0] or 0) / 1024)
    parts = np.array_split(sizes[:frames], 10)
    ends = np.cumsum([len(part) for part in parts])
    rows = [
        [end, f"{np.median(p):.0f}", f"{p.max():.0f}"] for end, p in zip(ends, parts, strict=True)
    ]
    print_table(f"{clip.name} in a loop", ("Up to frame", "Median MB", "Most MB"), rows)


def main() -> None:
    """Run it."""
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=_TABLES, default=_TABLES)
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--frames", type=int, default=20_000, help="for memory")
    options.add_argument("--clip", type=Path, help="for memory, in place of shopping-street.mp4")
    arguments = options.parse_args()
    clips = arguments.data / "media/video"
    print(machine("av"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "commands" in arguments.only:
            commands(clips / "plate.mp4", scratch, arguments.rounds)
        if "overlap" in arguments.only:
            overlap(looped(clips / "plate.mp4", 420, scratch / "looped.mp4"), arguments.rounds)
        if "memory" in arguments.only:
            memory(arguments.clip or clips / "shopping-street.mp4", arguments.frames, scratch)


if __name__ == "__main__":
    main()
