"""Arrays of records, joined and parted again, so that frames can share a call to the backend."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from itertools import accumulate, pairwise

import numpy as np


def join_records(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Contiguous record arrays of one type, end to end. NumPy would copy them field by field."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def split_like(joined: np.ndarray, parts: Sequence[Sized]) -> list[np.ndarray]:
    """An array with a row for each row of some parts, cut into those parts again."""
    return [joined[start:stop] for start, stop in pairwise(accumulate(map(len, parts), initial=0))]
