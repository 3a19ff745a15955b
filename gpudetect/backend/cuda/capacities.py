"""How many rows to give a table before the device has counted them."""

from __future__ import annotations

import threading
from collections.abc import Mapping

ROW_LIMIT = 2**30
"""Every capacity is below this, so that rows can be numbered in 32 bits."""

_FIRST_DENSITIES = {"runs": 1 / 4, "flat runs": 1 / 8, "regions": 1 / 64}
_FIRST_DENSITY = 1 / 256
_BASE_PIXELS = 2**18
_HEADROOM = 1.5
_DECAY = 31 / 32
_LOWEST_SHARE = 1 / 8


class Capacities:
    """Each named table's rows per pixel, learned from the batches so far.

    A density rises at once to what a batch needed, with headroom, and sinks a little with each
    batch that needs less, since array code pays for padding. Every batch counts as `_BASE_PIXELS`
    larger than it is, so that a tiny, busy image does not set the density for huge ones.
    If ``lean``, tables start as small as they ever get, which saves memory and costs attempts.
    """

    def __init__(self, *, lean: bool = False) -> None:
        self._first_share = _LOWEST_SHARE if lean else 1
        self._densities: dict[str, float] = {}
        self._lock = threading.Lock()

    def rows(self, name: str, pixels: int, at_least: int = 0) -> int:
        """The capacity for a batch. It is one of four sizes an octave, so memory gets reused."""
        if at_least >= ROW_LIMIT:
            raise MemoryError(f"the batch has too many {name} for one table")
        density = self._densities.get(name, _first_density(name) * self._first_share)
        rows = max(int(density * (pixels + _BASE_PIXELS)), at_least)
        step = 1 << max(rows.bit_length() - 3, 0)
        return min(-(-rows // step) * step, ROW_LIMIT - 1)

    def learn(self, needs: Mapping[str, int], pixels: int) -> None:
        """Take note of the rows that the tables of a finished batch had."""
        with self._lock:
            for name, rows in needs.items():
                first = _first_density(name)
                self._densities[name] = max(
                    with_headroom(rows) / (pixels + _BASE_PIXELS),
                    self._densities.get(name, first) * _DECAY,
                    first * _LOWEST_SHARE,
                )


def with_headroom(rows: int) -> int:
    """Room for this many rows and some more, as far as the limit allows."""
    return max(rows, min(int(rows * _HEADROOM), ROW_LIMIT - 1))


def _first_density(name: str) -> float:
    return _FIRST_DENSITIES.get(name, _FIRST_DENSITY)
