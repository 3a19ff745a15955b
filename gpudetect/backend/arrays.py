"""The types in which descriptors and networks are handed to a backend."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""An array where the backend keeps it: NumPy's on the CPU, and CuPy's on a GPU."""

Rows: TypeAlias = np.ndarray | None
"""Row numbers as an int64 host array, or None for every row."""

PANEL = 32
"""A layer's weights are stored in panels of this many outputs."""
MAX_INPUTS = 4
"""The most matrices that can stand side by side as one network's input."""
_CACHE_LINE = 64


class Features(NamedTuple):
    """Some rows of a contiguous float32 matrix on the backend. Choosing rows copies nothing."""

    matrix: Array
    rows: Rows = None

    @property
    def size(self) -> int:
        """The number of rows chosen."""
        return len(self.matrix if self.rows is None else self.rows)

    def take(self, rows: Rows) -> Features:
        """Those of the chosen rows that have these positions."""
        if rows is None:
            return self
        return Features(self.matrix, rows if self.rows is None else self.rows[rows])

    def dense(self) -> Array:
        """The chosen rows as a matrix of their own."""
        return self.matrix if self.rows is None else self.matrix[self.rows]


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with a ReLU between them. With one layer, it is a linear function.

    Attributes:
        layers: An (inputs + 1, outputs) float32 matrix for each layer. The last row is the bias.
        ends_in_relu: Whether the last layer has a ReLU too, as when it gives hidden features.
    """

    layers: tuple[np.ndarray, ...]
    ends_in_relu: bool = False

    @property
    def outputs(self) -> int:
        """The width of the last layer."""
        return self.layers[-1].shape[1]

    def check_inputs(self, inputs: list[Features]) -> None:
        """Raise `ValueError` unless these, side by side, fit the first layer."""
        given, needed = sum(each.matrix.shape[1] for each in inputs), len(self.layers[0]) - 1
        if given != needed or len(inputs) > MAX_INPUTS:
            raise ValueError(f"a network of {needed} inputs was given {given} features")

    @cached_property
    def layout(self) -> np.ndarray:
        """(layers, 4) int64: the offset in `weights`, inputs, outputs, and 1 if a ReLU follows."""
        rows, offset = [], 0
        for number, layer in enumerate(self.layers, 1):
            relu = self.ends_in_relu or number < len(self.layers)
            rows.append((offset, len(layer) - 1, layer.shape[1], relu))
            offset += len(layer) * -(-layer.shape[1] // PANEL) * PANEL
        return np.array(rows, np.int64)

    @cached_property
    def weights(self) -> np.ndarray:
        """Every layer as (panels, 1 + inputs, `PANEL`), bias first and padded with zeros, flat."""
        panels = []
        for layer in self.layers:
            padded = np.zeros((len(layer), -(-layer.shape[1] // PANEL) * PANEL), np.float32)
            padded[0, : layer.shape[1]], padded[1:, : layer.shape[1]] = layer[-1], layer[:-1]
            panels.append(padded.reshape(len(layer), -1, PANEL).swapaxes(0, 1).ravel())
        # Vector loads are twice as fast when none straddles two cache lines.
        size = sum(map(len, panels))
        memory = np.empty(size + _CACHE_LINE // 4, np.float32)
        start = -memory.ctypes.data % _CACHE_LINE // 4
        return np.concatenate(panels, out=memory[start : start + size])
