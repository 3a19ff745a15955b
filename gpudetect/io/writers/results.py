"""What the writers are given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from gpudetect.detections import Detections


class Result(NamedTuple):
    """The text found in one image, or in one page of it."""

    source: str
    stem: Path
    """A relative path, unique in the run, from which to name files about this image."""
    found: Detections
    page: int | None = None

    @property
    def page_field(self) -> dict[str, int]:
        """``page``, for a record, if the file has several."""
        return {} if self.page is None else {"page": self.page}


class Failure(NamedTuple):
    """An input that could not be done."""

    source: str
    error: str


Outcome = Result | Failure


def successes(outcomes: Iterable[Outcome]) -> Iterator[Result]:
    """The results alone, for formats that have no place for errors."""
    return (outcome for outcome in outcomes if isinstance(outcome, Result))


def rounded(values: np.ndarray, digits: int) -> Any:
    """Nested lists of floats that print with at most ``digits`` decimals."""
    return (np.round(values.astype(np.float64), digits) + 0.0).tolist()


def whole(values: np.ndarray) -> Any:
    """Nested lists of the nearest integers."""
    return np.rint(values).astype(np.int64).tolist()
