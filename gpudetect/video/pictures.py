"""What readers give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gpudetect.io import ImageError, load_rgb

if TYPE_CHECKING:
    import numpy as np

    from gpudetect.table import Array
    from gpudetect.video.sources import Input


class Pixels(Protocol):
    """A decoded picture. It is converted only when asked, so one that is dropped costs little."""

    @property
    def area(self) -> int:
        """The number of pixels."""

    def rgb(self) -> np.ndarray:
        """Upright (H, W, 3) RGB on the host."""

    def searched(self, *, colour: bool) -> Array:
        """The upright array to detect in, for a model that reads colour or only grey."""


class Still(NamedTuple):
    """`Pixels` that are already an upright grey or RGB array."""

    array: Array

    @property
    def area(self) -> int:
        """See `Pixels`."""
        return self.array.shape[0] * self.array.shape[1]

    def rgb(self) -> np.ndarray:
        """See `Pixels`."""
        return load_rgb(self.array)

    def searched(self, *, colour: bool) -> Array:
        """See `Pixels`."""
        return self.array


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, a page or a frame, and its place in its input."""

    origin: Input
    pixels: Pixels
    page: int | None = None
    frame: int | None = None
    time: float | None = None
    share: float = 0.0
    """How much of a video has been read, from 0 to 1, if its length is known."""
    live: bool = False
    """It is dropped if a newer one comes before its turn."""


class Ended(NamedTuple):
    """The end of an input. Each has one, after all its pictures."""

    origin: Input
    error: ImageError | None = None

    @classmethod
    def by(cls, origin: Input, error: ValueError | MemoryError) -> Ended:
        """The end that this error brings."""
        cause = str(error).removeprefix(f"{origin.name}: ") or "not enough memory"
        if isinstance(error.__cause__, IsADirectoryError):
            cause = "no images in this folder"
        kind = type(error) if isinstance(error, ImageError) else ImageError
        return cls(origin, kind(f"{origin.name}: {cause}"))

    @property
    def cause(self) -> str:
        """The error, without the input's name."""
        return str(self.error).removeprefix(f"{self.origin.name}: ")
