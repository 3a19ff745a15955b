"""Networks by ``kernels/networks.cu``, and wider products by cuBLAS."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import MAX_INPUTS, PANEL, Array, Features, Network
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.cuda.device import blocks_for
from gpudetect.backend.messages import first_line
from gpudetect.backend.protocol import BackendError

NETWORK_ROWS = 32
MAX_PANELS = 6
_CUBLAS_LACKS_MEMORY = 1, 3
"""Not initialised, and allocation failed. cuBLAS gives either when it cannot get its workspace."""


def predict(batch: Batch, network: Network, inputs: list[Features]) -> np.ndarray:
    """See `Primitives.predict`. The kernel writes straight to the host."""
    out = batch.pinned((inputs[0].size, network.outputs), np.float32)
    _run(batch, network, inputs, batch.address(out))
    return out


def pool(batch: Batch, encoder: Network, x: Array, first: np.ndarray, count: int) -> Array:
    """See `Primitives.pool`."""
    width = encoder.outputs
    hidden = batch.xp.empty((len(x), width), np.float32)
    out = batch.xp.empty((len(first), 2 * width), np.float32)
    _run(batch, encoder, [Features(x)], hidden)
    runs = batch.argument(first), len(first), count
    batch.launch("pool_rows", blocks_for(len(first) * width), hidden, width, *runs, out)
    return out


def product(batch: Batch, x: Array, layer: Network) -> Array:
    """See `Primitives.product`."""
    matrix = batch.constant(layer.layers[0])
    try:
        out = x @ matrix[:-1]
    except (ImportError, OSError, RuntimeError) as error:  # CuPy loads cuBLAS only now.
        if hasattr(error, "status") and "CUBLAS" not in str(error):
            raise  # The runtime's or the driver's, whose statuses mean other things.
        if getattr(error, "status", None) in _CUBLAS_LACKS_MEMORY:
            raise MemoryError(str(error)) from error
        raise BackendError(f"cuBLAS does not work: {first_line(error)}") from error
    out += matrix[-1]
    return out


def _run(batch: Batch, network: Network, inputs: list[Features], out: Array | int) -> None:
    network.check_inputs(inputs)
    if (widest := max(layer.shape[1] for layer in network.layers)) > MAX_PANELS * PANEL:
        raise BackendError(f"a layer has {widest} units, and the GPU takes {MAX_PANELS * PANEL}")
    arguments: list[Array | int | None] = []
    for matrix, rows in inputs:
        arguments += matrix, None if rows is None else batch.argument(rows), matrix.shape[1]
    arguments += (None, None, 0) * (MAX_INPUTS - len(inputs))
    layers = batch.constant(network.weights), batch.constant(network.layout), len(network.layers)
    count = inputs[0].size
    batch.launch("run_network", -(-count // NETWORK_ROWS), *arguments, count, *layers, out)
