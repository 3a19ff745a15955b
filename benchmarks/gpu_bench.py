"""What the GPU's tables share: the backend, the frames, and rows that say why they are missing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from gpudetect import Detections
from gpudetect.backend.cuda import CudaBackend
from tests.pictures import matches

Size = tuple[int, int]


class UnavailableError(Exception):
    """Something that a row needs is not on this machine."""


@dataclass
class Bench:
    """``frames_a_batch`` is given for the emulator. A GPU's batches are those that it chooses."""

    backend: CudaBackend
    pictures: Sequence[np.ndarray]
    sizes: Sequence[Size]
    usual: Size
    rounds: int
    emulated: bool = False
    frames_a_batch: int | None = None
    failures: list[str] = field(default_factory=list)

    def frames(self, size: Size, count: int | None = None) -> list[np.ndarray]:
        """The pictures at one size, repeated to make up a count."""
        frames = [np.array(Image.fromarray(picture).resize(size)) for picture in self.pictures]
        return [frames[index % len(frames)] for index in range(count or len(frames))]

    def batch(self, size: Size) -> int:
        """How many frames of a size make a batch."""
        return self.frames_a_batch or -(-self.backend.limit.pixels // (size[0] * size[1]))

    def row(
        self, labels: Sequence[str], width: int, measure: Callable[[], Sequence[str]]
    ) -> list[str]:
        """The labels and ``width`` cells, or the reason that there are none.

        One row's trouble does not cost the others their turn on the card.
        """
        try:
            return [*labels, *measure()]
        except (ImportError, UnavailableError) as error:
            note = f"skipped: {error}"
        except Exception as error:
            note = f"FAILED: {type(error).__name__}: {error}"
            self.failures.append(", ".join(labels))
        return [*labels, " ".join(note.split())[:200], *[""] * (width - 1)]


def require(agrees: bool, what: str) -> None:
    """Stop a row before it is timed, unless its output is right."""
    if not agrees:
        raise AssertionError(what)


def compared(found: list[Detections], expected: list[Detections]) -> str:
    """How many boxes are the CPU's, which must be nearly all. ``expected`` repeats."""
    pairs = [(each.xyxy, expected[i % len(expected)].xyxy) for i, each in enumerate(found)]
    same = sum(matches(*pair) for pair in pairs)
    total = max(sum(map(len, side)) for side in zip(*pairs, strict=True))
    if not total:
        raise UnavailableError("the pictures show no text on which to compare the backends")
    require(same >= 0.995 * total, f"only {same} of {total} boxes are the CPU's at IoU 0.95")
    return f"{same} of {total}"


def name_of(size: Size) -> str:
    """A size as text."""
    return f"{size[0]}x{size[1]}"
