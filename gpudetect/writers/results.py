"""The results and failures that the writers take, and helpers to format their numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from gpudetect.detections import Detections


class Result(NamedTuple):
    """The text found in one image, page or frame."""

    source: str
    stem: Path
    """A relative path, unique in the run, from which to name files about this image."""
    found: Detections
    page: int | None = None

    @property
    def position_fields(self) -> dict[str, float]:
        """The record's fields that locate the picture in its source: page, or frame and time."""
        found = self.found
        time = None if found.time is None else round(found.time, 6)
        fields = {"page": self.page, "frame": found.frame, "time": time, "dropped": found.dropped}
        return {key: value for key, value in fields.items() if value is not None}

    @property
    def track_fields(self) -> list[dict[str, int]]:
        """For each box, ``{"track": id}``, or an empty dict if the boxes are not tracked."""
        if self.found.tracks is None:
            return [{}] * len(self.found)
        return [{"track": track} for track in self.found.tracks.tolist()]


class Failure(NamedTuple):
    """An input that could not be processed, and why."""

    source: str
    error: str


Outcome = Result | Failure


def successes(outcomes: Iterable[Outcome]) -> Iterator[Result]:
    """Return the results without the failures, for formats that cannot hold errors."""
    return (outcome for outcome in outcomes if isinstance(outcome, Result))


def rounded(values: np.ndarray, digits: int) -> Any:
    """Convert an array to nested lists of floats that print with at most ``digits`` decimals."""
    return (np.round(values.astype(np.float64), digits) + 0.0).tolist()


def rounded_to_int(values: np.ndarray) -> Any:
    """Convert an array to nested lists of the nearest integers."""
    return np.rint(values).astype(np.int64).tolist()
