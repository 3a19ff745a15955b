"""Small networks, from their inputs to their outputs without leaving the cache.

Each output is summed in the order of its inputs, whatever rows are computed with it. BLAS does not
promise that, and its threads would compete with ours.
"""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import MAX_INPUTS, PANEL, Features, Network
from gpudetect.backend.cpu.vectors import LANES, load, multiply_add, store_at_least
from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.threads import even_cuts, spread

_TILE_ROWS = 6
_BLOCK_ROWS = 8 * _TILE_ROWS
_PRODUCTS_PER_THREAD = 10_000_000
_ALL_ROWS = np.zeros(0, np.int64)
_UNUSED = np.zeros((0, 0), np.float32)


def predict(network: Network, inputs: list[Features]) -> np.ndarray:
    """See `Primitives.predict`."""
    network.check_inputs(inputs)
    out = np.empty((inputs[0].size, network.outputs), np.float32)
    unused = MAX_INPUTS - len(inputs)
    matrices = (*(each.matrix for each in inputs), *[_UNUSED] * unused)
    rows = (
        *(_ALL_ROWS if each.rows is None else each.rows for each in inputs),
        *[_ALL_ROWS] * unused,
    )
    cuts = even_cuts(len(out), _PRODUCTS_PER_THREAD // len(network.weights))
    spread(_forward, cuts, matrices, rows, network.weights, network.layout, out)
    return out


def product(x: np.ndarray, layer: Network) -> np.ndarray:
    """See `Primitives.product`."""
    return predict(layer, [Features(np.ascontiguousarray(x, np.float32))])


def pool(encoder: Network, x: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """See `Primitives.pool`."""
    out = np.empty((len(first), 2 * encoder.outputs), np.float32)
    _pool(predict(encoder, [Features(x)]), first, count, out)
    return out


@compiled
def _forward(
    start: int, stop: int, matrices: tuple[np.ndarray, ...], chosen: tuple[np.ndarray, ...],
    weights: np.ndarray, layout: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    pitch = 0
    for layer in range(len(layout)):
        pitch = max(pitch, layout[layer, 1], layout[layer, 2])
    pitch = -(-pitch // PANEL) * PANEL + PANEL // 2  # No two rows share a set of the cache.
    x, y = np.empty(_BLOCK_ROWS * pitch, np.float32), np.empty(_BLOCK_ROWS * pitch, np.float32)
    for first in range(start, stop, _BLOCK_ROWS):
        rows, filled = min(_BLOCK_ROWS, stop - first), 0
        for index in range(MAX_INPUTS):
            matrix, numbers = matrices[index], chosen[index]
            for row in range(rows):
                source = np.uint64(numbers[first + row] if len(numbers) else first + row)
                for column in range(matrix.shape[1]):
                    x[np.uint64(row * pitch + filled + column)] = matrix[source, column]
            filled += matrix.shape[1]
        for layer in range(len(layout)):
            _dense_layer(x, rows, pitch, weights, layout[layer], y)
            x, y = y, x
        for row in range(rows):
            for column in range(out.shape[1]):
                out[np.uint64(first + row), column] = x[np.uint64(row * pitch + column)]


@jitable
def _dense_layer(
    x: np.ndarray, rows: int, pitch: int, weights: np.ndarray, layer: np.ndarray, y: np.ndarray
) -> None:
    """Six rows by one vector of outputs at a time, with their sums in registers."""
    offset, inputs, outputs = layer[0], layer[1], layer[2]
    floor, last = np.float32(0 if layer[3] else -np.inf), (rows - 1) * pitch
    for column in range(0, outputs, LANES):
        panel = offset + column // PANEL * (inputs + 1) * PANEL + column % PANEL
        for a in range(0, last + 1, _TILE_ROWS * pitch):
            # Past the last row, that row is simply computed again.
            b, c, d = min(a + pitch, last), min(a + 2 * pitch, last), min(a + 3 * pitch, last)
            e, f = min(a + 4 * pitch, last), min(a + 5 * pitch, last)
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = load(weights, panel)
            for k in range(inputs):
                w = load(weights, panel + (k + 1) * PANEL)
                sum_a, sum_b = multiply_add(x, a + k, w, sum_a), multiply_add(x, b + k, w, sum_b)
                sum_c, sum_d = multiply_add(x, c + k, w, sum_c), multiply_add(x, d + k, w, sum_d)
                sum_e, sum_f = multiply_add(x, e + k, w, sum_e), multiply_add(x, f + k, w, sum_f)
            store_at_least(y, a + column, sum_a, floor)
            store_at_least(y, b + column, sum_b, floor)
            store_at_least(y, c + column, sum_c, floor)
            store_at_least(y, d + column, sum_d, floor)
            store_at_least(y, e + column, sum_e, floor)
            store_at_least(y, f + column, sum_f, floor)


@compiled
def _pool(hidden: np.ndarray, first: np.ndarray, count: int, out: np.ndarray) -> None:
    width = hidden.shape[1]
    for run in range(len(first)):
        mean, largest = out[run, :width], out[run, width:]
        for unit in range(width):
            mean[unit], largest[unit] = 0, -np.inf
        for row in range(first[run], first[run] + count):
            values = hidden[row]
            for unit in range(width):
                mean[unit] += values[unit]
                largest[unit] = max(largest[unit], values[unit])
        for unit in range(width):
            mean[unit] /= np.float32(count)
