"""`gpudetect batch` on the CPU: its rate, its driver's memory, and a projection from both."""

from __future__ import annotations

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.common import machine, parser, print_table
from gpudetect import Detector, batch
from gpudetect.archives.backlog import Backlog
from gpudetect.archives.items import Item

ARCHIVE = 100_000_000
_PLAIN_LOOP = """
import sys
from gpudetect import Detector
detector = Detector(backend="numpy")
print(sum(len(detector(path)) for path in sys.argv[1:]))
"""
_DRIVER = "import sys; from benchmarks.archives import drive; drive(*sys.argv[1:])"
_ONE_THREAD = "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS"

Costs = dict[str, float]


def main() -> None:
    """Print the tables."""
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=("rate", "memory"), help="leaves out the projection")
    arguments.add_argument("--photographs", type=int, default=2500)
    arguments.add_argument("--tiny", type=int, default=200_000, help="the larger of the two counts")
    asked = arguments.parse_args()
    print(machine("distributed"))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Every process starts from bytecode and compiled loops, as in an ordinary installation.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        found = sorted([*asked.data.glob("train/*/*.jpg"), *asked.data.glob("dev/*/*.jpg")])
        np.random.default_rng(0).shuffle(found)
        _batch(_linked(found[:12], scratch / "warm-up"), 2)

        if asked.only != "memory":
            photographs = _rate(
                _linked(islice(cycle(found), asked.photographs), scratch / "photos")
            )
        if asked.only != "rate":
            tiny = _memory(scratch / "tiny", asked.tiny)
        if not asked.only:
            _project(photographs, tiny)


def drive(source: str, output: str, workers: str) -> None:
    """Run one job in this process, and print what it cost once its workers had started."""
    driver, first, last = psutil.Process(), {}, {}

    def sample(_done: int, _total: int | None) -> None:
        if not first:
            first["host"] = driver.children()[0]
        host = first["host"]
        last["driver_cpu"], last["scheduler_cpu"] = time.process_time(), sum(host.cpu_times()[:2])
        last["scheduler_bytes"] = max(last.get("scheduler_bytes", 0), host.memory_info().rss)
        for name in ("driver_cpu", "scheduler_cpu"):
            first.setdefault(name, last[name])

    detector = Detector(backend="numpy")
    summary = batch(source, output, detector, workers=int(workers), progress=sample)
    last["driver_cpu"] = time.process_time() - first["driver_cpu"]
    last["scheduler_cpu"] -= first["scheduler_cpu"]
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too.
    last["driver_bytes"] = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    print(json.dumps(last | summary._asdict()))


def _backlog_bytes(folder: Path) -> int:
    with closing(Backlog(lambda _name: False)) as backlog:
        for path in map(str, folder.iterdir()):
            backlog.add(Item(path, path))
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return backlog._db.execute(query).fetchone()[0]


def _linked(files: Iterable[Path], folder: Path) -> Path:
    folder.mkdir()
    for number, file in enumerate(files):
        (folder / f"{number:06}.jpg").symlink_to(file.resolve())
    return folder


def _side_by_side(commands: Sequence[Sequence[object]], **env: str) -> tuple[float, list[Any]]:
    """The seconds from the start of these Python programs to their last exit, and their JSON."""
    start = time.perf_counter()
    running = [
        subprocess.Popen(
            [sys.executable, "-c", *map(str, command)], stdout=subprocess.PIPE, env=os.environ | env
        )
        for command in commands
    ]
    printed = [json.loads(process.communicate()[0]) for process in running]
    return time.perf_counter() - start, printed


def _batch(source: Path, workers: int, *, resume: bool = False) -> Costs:
    output = source.with_suffix(".results")
    if not resume:
        shutil.rmtree(output, ignore_errors=True)
    seconds, (costs,) = _side_by_side([(_DRIVER, source, output, workers)])
    costs |= {"seconds": seconds, "records": 0, "boxes": 0, "result_bytes": 0}
    for shard in output.glob("*.jsonl"):
        for line in shard.read_bytes().splitlines(keepends=True):
            costs["records"] += 1
            costs["boxes"] += len(json.loads(line)["detections"])
            costs["result_bytes"] += len(line)
    assert costs["records"] == costs["images"] == len(os.listdir(source))  # noqa: PTH208
    return costs | {"index_bytes": (output / ".gpudetect/index.sqlite").stat().st_size}


def _rate(folder: Path) -> Costs:
    files = sorted(folder.iterdir())
    one = _batch(folder, 1)
    two = _batch(folder, 2)
    halves = [(_PLAIN_LOOP, *files[start::2]) for start in (0, 1)]
    plain, boxes = _side_by_side(halves, **dict.fromkeys(_ONE_THREAD, "1"))
    assert one["boxes"] == two["boxes"] == sum(boxes)
    times = {"One worker": one["seconds"], "Two workers": two["seconds"], "Two plain loops": plain}
    rows = [
        [name, f"{t:.1f}", f"{len(files) / t:.1f}", f"{one['seconds'] / t:.2f}", f"{plain / t:.1%}"]
        for name, t in times.items()
    ]
    header = "Run", "Seconds", "Images per second", "Times one worker", "Of the plain loops"
    print_table(f"{len(files)} photographs, from start to exit", header, rows)
    return two


def _memory(folder: Path, most: int) -> Costs:
    """One flat folder, which is the hardest to list."""
    pictures = []
    for pixels in np.random.default_rng(0).integers(120, 130, (16, 16, 16), np.uint8):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        pictures.append(file.getvalue())
    folder.mkdir()
    runs, made = [], 0
    for count in (most // 10, most):
        for number in range(made, count):
            (folder / f"{number:09}.png").write_bytes(pictures[number % len(pictures)])
        runs.append(_batch(folder, 2))
        made = count
    again = _batch(folder, 2, resume=True)
    assert again["new"] == 0
    rows = [
        [
            run["images"],
            run["new"],
            f"{run['seconds']:.1f}",
            f"{run['driver_bytes'] / 2**20:.0f}",
            f"{run['driver_bytes'] / runs[0]['driver_bytes']:.2f}",
            f"{run['scheduler_bytes'] / 2**20:.0f}",
        ]
        for run in (*runs, again)
    ]
    header = "Images", "To do", "Seconds", "Driver, MiB", "Times the first", "Scheduler, MiB"
    print_table("Peak resident memory, with images of 16 by 16 pixels", header, rows)
    return runs[1] | {"resume_cpu": again["driver_cpu"], "backlog_bytes": _backlog_bytes(folder)}


def _project(photographs: Costs, tiny: Costs) -> None:
    """Each cost as measured, times the size of the archive."""
    worker = 2 * photographs["seconds"] / photographs["images"]
    times = {
        "A worker's time, on photographs": worker,
        "The driver's CPU, on photographs": photographs["driver_cpu"] / photographs["images"],
        "The scheduler's CPU, on photographs": photographs["scheduler_cpu"] / photographs["images"],
        "The driver's CPU, on tiny images": tiny["driver_cpu"] / tiny["images"],
        "The driver's CPU, to list again on resuming": tiny["resume_cpu"] / tiny["images"],
    }
    sizes = {
        "Results, on photographs": photographs["result_bytes"] / photographs["images"],
        "The index": tiny["index_bytes"] / tiny["images"],
        "The temporary list": tiny["backlog_bytes"] / tiny["images"],
    }
    rows = [[n, f"{t * 1e3:.3f} ms", f"{t * ARCHIVE / 3600:,.1f} hours"] for n, t in times.items()]
    rows += [
        [n, f"{size:.0f} bytes", f"{size * ARCHIVE / 1e9:,.0f} GB"] for n, size in sizes.items()
    ]
    print_table("Costs", ["Cost", "Per image, measured", f"{ARCHIVE:,} images, projected"], rows)

    # With two workers both figures include idle polling, so this cap is on the low side.
    serial = max(photographs["driver_cpu"], photographs["scheduler_cpu"]) / photographs["images"]
    rows = [
        [
            cores,
            f"{max(worker / cores, serial) * ARCHIVE / 3600:,.1f}",
            "the workers" if worker / cores > serial else "the driver or the scheduler",
        ]
        for cores in (2, 16, 64, 256, 1024)
    ]
    title = f"Projection for {ARCHIVE:,} photographs, if storage keeps up"
    print_table(title, ["Cores", "Hours", "Limited by"], rows)
    print(f"\nOne driver and scheduler keep about {worker / serial:.0f} cores busy.")


if __name__ == "__main__":
    main()
