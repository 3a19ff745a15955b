"""The items that readers yield: `Picture` for each image or frame, and `Ended` for each input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gpudetect.io import ImageError, load_rgb

if TYPE_CHECKING:
    import numpy as np

    from gpudetect.backend.arrays import Array
    from gpudetect.video.sources import Input


class Pixels(Protocol):
    """A decoded picture's pixels. They are converted on demand, so a dropped frame costs little."""

    @property
    def area(self) -> int:
        """The number of pixels."""

    def rgb(self) -> np.ndarray:
        """Return the upright picture as (H, W, 3) RGB, in host memory."""

    def for_detection(self, *, colour: bool) -> Array:
        """Return the upright array for the detector. It may be grey unless ``colour`` is true."""


class ArrayPixels(NamedTuple):
    """`Pixels` that are already an upright grey or RGB array."""

    array: Array

    @property
    def area(self) -> int:
        """See `Pixels`."""
        return self.array.shape[0] * self.array.shape[1]

    def rgb(self) -> np.ndarray:
        """See `Pixels`."""
        return load_rgb(self.array)

    def for_detection(self, *, colour: bool) -> Array:
        """See `Pixels`."""
        return self.array


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, a TIFF page or a video frame, with its position in its input."""

    origin: Input
    pixels: Pixels
    page: int | None = None
    frame: int | None = None
    time: float | None = None
    share: float = 0.0
    """How much of a video has been read, from 0 to 1, if its length is known."""
    live: bool = False
    """Whether it is from a live source, and so is dropped if a newer frame comes first."""
    damaged: bool = False
    """Whether it may be corrupt: it has concealed errors, or follows a lost or corrupt frame with
    no clean key frame between. Damage that FFmpeg does not notice is not marked."""


class Damage(NamedTuple):
    """What was wrong with a video that was read all the same."""

    start: float | None
    """The time of the first lost or corrupt frame, or None if only the end is missing."""
    damaged_frames: int
    """How many of the frames that were read are `Picture.damaged`."""
    frames: int
    """How many frames were read."""
    cut_short: bool
    """Whether the end of the file is missing."""

    def __str__(self) -> str:
        faults = []
        if self.start is not None:
            corrupt = f"{self.damaged_frames} of {self.frames} frames may be corrupt"
            effect = corrupt if self.damaged_frames else "frames are missing"
            faults.append(f"damaged at {self.start:.2f} s: {effect}")
        if self.cut_short:
            faults.append(f"cut short after {self.frames} frames")
        return "; ".join(faults)


class Ended(NamedTuple):
    """Marks the end of an input, after all its pictures."""

    origin: Input
    error: ImageError | None = None
    """Why it could not be read to its end."""
    damage: Damage | None = None
    """What was skipped or concealed on the way. It is not an error."""

    @classmethod
    def by(cls, origin: Input, error: ValueError | MemoryError) -> Ended:
        """Return the end of an input that failed, with an `ImageError` that names the input."""
        cause = str(error).removeprefix(f"{origin.name}: ") or "not enough memory"
        if isinstance(error.__cause__, IsADirectoryError):
            cause = "no images in this folder"
        kind = type(error) if isinstance(error, ImageError) else ImageError
        return cls(origin, kind(f"{origin.name}: {cause}"))

    @property
    def cause(self) -> str:
        """The error's message, without the input's name."""
        return str(self.error).removeprefix(f"{self.origin.name}: ")
