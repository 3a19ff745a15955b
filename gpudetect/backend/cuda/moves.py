"""Gathering and joining many arrays in one launch: ``moves.cu``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.views import blocks_over, is_viewable, struct, words_of
from gpudetect.table import Array

MOST_MOVES = 32
_WORDS_PER_MOVE = 12
_MOST_JOINED_BY_CUPY = 8


def move(device: Device, pairs: Sequence[tuple[Array, Array]], rows: Array | None = None) -> None:
    """``target[...] = source``, or ``source[rows]``, for each (source, target) of viewable arrays.

    The addresses are the launch's own arguments, so nothing is uploaded.
    """
    chosen = struct((0, 0, 0, 0) if rows is None else words_of(rows))
    pairs = [(source, target) for source, target in pairs if target.size]
    for start in range(0, len(pairs), MOST_MOVES):
        some, blocks = pairs[start : start + MOST_MOVES], 0
        words: list[int] = []
        for source, target in some:
            words += *words_of(source), *words_of(target)
            words += len(source), len(target), target.size // len(target), blocks
            blocks += blocks_over(target.size)
        words += [0] * (MOST_MOVES * _WORDS_PER_MOVE - len(words))
        device.launch("move_rows", blocks, struct(words), len(some), chosen)


class Namespace:
    """CuPy, except that joining arrays into a vector or a matrix takes one launch.

    Other joins are CuPy's, eight arrays at a time. For more it would upload a table of their
    addresses, which a graph cannot record.
    """

    def __init__(self, device: Device) -> None:
        self._device, self._cupy = device, device.cupy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cupy, name)

    def concatenate(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        """As NumPy's."""
        if (out := self._room_for(arrays, axis)) is not None:
            axis, start, pairs = axis % out.ndim, 0, []
            for array in arrays:
                span = slice(start, start := start + array.shape[axis])
                pairs.append((array, out[:, span] if axis else out[span]))
            move(self._device, pairs)
            return out
        first = self._cupy.concatenate(arrays[:_MOST_JOINED_BY_CUPY], axis=axis)
        rest = arrays[_MOST_JOINED_BY_CUPY:]
        return self.concatenate([first, *rest], axis) if rest else first

    def stack(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        """As NumPy's."""
        if axis == 1:
            return self.concatenate([array[:, None] for array in arrays], 1)
        return self.concatenate([self._cupy.expand_dims(array, axis) for array in arrays], axis)

    def _room_for(self, arrays: Sequence[Array], axis: int) -> Array | None:
        """An empty array for the result, if `move` can fill it."""
        if not arrays or not all(map(is_viewable, arrays)):
            return None
        shape = list(arrays[0].shape)
        if not -len(shape) <= axis < len(shape):
            return None
        axis %= len(shape)
        if len({(a.ndim, a.shape[:axis], a.shape[axis + 1 :]) for a in arrays}) > 1:
            return None
        shape[axis] = sum(array.shape[axis] for array in arrays)
        return self._cupy.empty(tuple(shape), np.result_type(*{array.dtype for array in arrays}))
