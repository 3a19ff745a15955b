"""What the parts share: the backend, the frames, timing, and rows that say why they are missing."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import FULL_HD
from benchmarks.gpu.results import Results
from gpudetect import Detections
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.limits import BatchLimit
from gpudetect.io import load_rgb
from tests.pictures import matches

Size = tuple[int, int]


class UnavailableError(Exception):
    """Something that a row needs is not on this machine."""


class Plan(NamedTuple):
    """How much work each row is given."""

    size: Size
    """Of the frames behind the headline figures."""
    other_sizes: tuple[Size, ...]
    batches: int
    """In one call that measures throughput: enough that most of them overlap another."""
    passes: int
    seconds: float
    """The warm-up, and then the timing, each last at least so many passes and so long."""
    is_rehearsal: bool = False


STANDARD = Plan(FULL_HD, ((320, 180), (1280, 720), (3840, 2160)), batches=8, passes=3, seconds=1)
REHEARSAL = Plan((320, 180), (), batches=2, passes=1, seconds=0, is_rehearsal=True)
_REHEARSED_BATCH = 2


@dataclass
class Bench:
    """What a part is given. The device is opened at first use, and so in the part's process."""

    open_backend: Callable[[], CudaBackend]
    photographs: Sequence[Path]
    plan: Plan
    results: Results

    @cached_property
    def backend(self) -> CudaBackend:
        """The GPU."""
        backend = self.open_backend()
        if self.plan.is_rehearsal:
            backend.limit = BatchLimit(_REHEARSED_BATCH * self.plan.size[0] * self.plan.size[1])
        return backend

    def frames(self, size: Size) -> list[np.ndarray]:
        """Each photograph at one size. None is enlarged, since that would thin out its regions.

        A frame larger than 1080p is a mosaic of four.
        """
        if size[0] <= FULL_HD[0]:
            photographs = (Image.fromarray(load_rgb(path)) for path in self.photographs)
            return [np.array(ImageOps.fit(photograph, size)) for photograph in photographs]
        tiles = self.frames((size[0] // 2, size[1] // 2))
        fours = (repeated(tiles[first:] + tiles[:first], 4) for first in range(len(tiles)))
        return [np.vstack([np.hstack(four[:2]), np.hstack(four[2:])]) for four in fours]

    def batch_size(self, size: Size) -> int:
        """How many frames of a size the backend takes at once."""
        limit = self.backend.limit
        return next(n for n in count(1) if limit.is_reached(n, n * size[0] * size[1]))

    def warm_up(self, work: Callable[[Any], object], inputs: Sequence[object]) -> None:
        """Compile, and then repeat while the memory pools grow and the device's clocks rise."""
        for given in inputs:
            work(given)
        if not self.plan.is_rehearsal:
            self._passes(work, inputs)

    def milliseconds(self, work: Callable[[Any], object], inputs: Sequence[object]) -> np.ndarray:
        """(passes, inputs): each call's time, after a warm-up. ``work`` waits for the device."""
        self.warm_up(work, inputs)
        return self._passes(work, inputs)

    @contextmanager
    def reporting(self, what: str) -> Iterator[list[str]]:
        """Record an error as a problem, and go on. The list that this gives then describes it."""
        trouble: list[str] = []
        try:
            yield trouble
        except (ImportError, UnavailableError) as error:
            trouble.append(f"SKIPPED: {error}")
        except Exception as error:
            traceback.print_exc()
            trouble.append(f"FAILED: {type(error).__name__}: {error}")
        if trouble:
            trouble[0] = " ".join(trouble[0].split())[:200]
            self.results.add_problem(f"{what}: {trouble[0]}")

    def row(
        self, labels: Sequence[str], width: int, measure: Callable[[], Sequence[str]]
    ) -> list[str]:
        """The labels and ``width`` cells, or the reason that there are none."""
        with self.reporting(", ".join(labels)) as trouble:
            return [*labels, *measure()]
        return [*labels, *trouble, *[""] * (width - 1)]

    def _passes(self, work: Callable[[Any], object], inputs: Sequence[object]) -> np.ndarray:
        times, end = [], time.perf_counter() + self.plan.seconds
        while len(times) < self.plan.passes * len(inputs) or time.perf_counter() < end:
            for given in inputs:
                start = time.perf_counter()
                work(given)
                times.append(time.perf_counter() - start)
        return 1000 * np.reshape(times, (-1, len(inputs)))


def repeated(items: Sequence[Any], length: int) -> list[Any]:
    """The items again and again, to make up a length."""
    return list(islice(cycle(items), length))


def require(agrees: bool, what: str) -> None:
    """Fail a row unless its output is right."""
    if not agrees:
        raise AssertionError(what)


def compared(found: list[Detections], expected: list[Detections]) -> str:
    """How many boxes are the CPU's, which must be nearly all. ``expected`` repeats."""
    pairs = [(ours.xyxy, cpus.xyxy) for ours, cpus in zip(found, cycle(expected))]
    same = sum(matches(*pair) for pair in pairs)
    total = max(sum(map(len, side)) for side in zip(*pairs, strict=True))
    if not total:
        raise UnavailableError("the photographs show no text on which to compare the backends")
    require(same >= 0.995 * total, f"only {same} of {total} boxes are the CPU's at IoU 0.95")
    return f"{same} of {total}"


def name_of(size: Size) -> str:
    """A size as text."""
    return f"{size[0]}x{size[1]}"
