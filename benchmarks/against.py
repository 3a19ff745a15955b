"""This checkout's speed beside another's, such as the last release's.

Each has a process of its own, and they take turns at every picture.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.common import full_hd_frames, machine, parser, print_table
from benchmarks.pictures import assortment

_ROUNDS = 7
_PROGRAM = """
import pickle, sys, time
from gpudetect import Detector

detector = Detector(backend="numpy")
while sys.stdin.buffer.peek(1):
    image = pickle.load(sys.stdin.buffer)
    detector(image)
    start = time.perf_counter()
    detector(image)
    print(time.perf_counter() - start, flush=True)
"""


@contextmanager
def timer(checkout: Path) -> Iterator[Callable[[np.ndarray], float]]:
    """A function that gives the milliseconds which a checkout's ``scene`` takes for an image."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _PROGRAM], cwd=checkout, **pipes) as process:

        def milliseconds(image: np.ndarray) -> float:
            pickle.dump(image, process.stdin)
            process.stdin.flush()
            return float(process.stdout.readline()) * 1000

        yield milliseconds


def main() -> None:
    """Run it."""
    options = parser(__doc__)
    options.add_argument("checkout", type=Path, help="the folder of the other checkout")
    given = options.parse_args()
    work = {name: [image] for name, image in assortment(given.data).items()}
    work["1080p"], rows = full_hd_frames(given.data), []
    with timer(given.checkout) as other, timer(Path(__file__).parents[1]) as this:
        for name, images in work.items():
            times = [[(other(image), this(image)) for image in images] for _ in range(_ROUNDS)]
            theirs, ours = np.median(times, axis=0).mean(axis=0)
            rows.append([name, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.2f}x"])
    print_table(machine(), ["Picture", "Other, ms", "This, ms", "Speed"], rows)


if __name__ == "__main__":
    main()
