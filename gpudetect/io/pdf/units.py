"""The sizes of PDF pages, and the resolutions at which they are rendered."""

from __future__ import annotations

from typing import NamedTuple

POINTS_PER_INCH = 72
DEFAULT_DPI = 200
MAX_DPI = 10_000


class PageSize(NamedTuple):
    """The size of a page as it is shown, cropped and rotated, in points."""

    width: float
    height: float

    def dpi(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the resolution, across and down, of an array of this shape that fills the page."""
        return shape[1] * POINTS_PER_INCH / self.width, shape[0] * POINTS_PER_INCH / self.height


def check_dpi(dpi: float | None, name: str = "dpi") -> None:
    """Raise `ValueError` unless ``dpi`` is a usable resolution or None."""
    if dpi is not None and not 1 <= dpi <= MAX_DPI:
        raise ValueError(f"{name} must be from 1 to {MAX_DPI}, not {dpi:g}")
