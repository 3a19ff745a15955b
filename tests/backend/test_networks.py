"""Networks, pooling and products, against NumPy in double precision."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gpudetect.backend.arrays import Features, Network
from gpudetect.backend.protocol import BackendError
from tests.backend.helpers import assert_close, fetch, fetch_floats, quick, rngs

RNG = np.random.default_rng(0)
# Around the edges of a stage of 16 inputs, a panel of 32 outputs and a block of 32 rows.
sizes = st.sampled_from([1, 2, 15, 16, 17, 31, 32, 33, 70])


def random_network(rng, *widths, ends_in_relu=False):
    layers = (rng.normal(0, a**-0.5, (a + 1, b)).astype(np.float32) for a, b in pairwise(widths))
    return Network(tuple(layers), ends_in_relu)


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def expected_outputs(network, x):
    x = x.astype(float)
    for layer in network.layers:
        linear = x @ layer[:-1] + layer[-1]
        x = np.maximum(linear, 0)
    return x if network.ends_in_relu else linear


def predicted(network, *inputs):
    """A job that runs a network on (matrix, rows) pairs."""
    return lambda ops: ops.predict(network, [Features(ops.upload(m), rows) for m, rows in inputs])


@quick
@given(
    rngs,
    sizes,
    st.lists(sizes, min_size=1, max_size=4),
    st.lists(sizes, min_size=1, max_size=3),
    st.booleans(),
)
@example(RNG, 0, [5, 3], [4], False)
@example(RNG, 33, [700], [192, 160, 128, 96], False)
def test_predict(backend, rng, count, widths, layers, ends_in_relu):
    network = random_network(rng, sum(widths), *layers, ends_in_relu=ends_in_relu)
    inputs = [
        (floats(rng, 50, width), rng.integers(0, 50, count))
        if rng.random() < 0.5
        else (floats(rng, count, width), None)
        for width in widths
    ]
    found = fetch_floats(backend, predicted(network, *inputs))
    x = np.hstack([matrix if rows is None else matrix[rows] for matrix, rows in inputs])
    assert_close(found, expected_outputs(network, x), atol=1e-5)


def test_a_rows_result_does_not_depend_on_the_other_rows(backend):
    network, x = random_network(RNG, 40, 50, 3), floats(RNG, 70, 40)
    x[[4, 36]] = np.array([[np.nan], [np.inf]])
    together = fetch(backend, predicted(network, (x, None)))
    for row in (0, 5, 37, 69):
        alone = fetch(backend, predicted(network, (x, np.array([row]))))
        np.testing.assert_array_equal(alone[0], together[row])
        assert np.isfinite(alone).all()


def test_more_row_numbers_than_a_kernel_reads_from_the_host(backend):
    network, x = random_network(RNG, 2, 1), floats(RNG, 50, 2)
    rows = RNG.integers(0, 50, 2**15 + 1)
    found = fetch(backend, predicted(network, (x, rows)))
    assert_close(found, expected_outputs(network, x[rows]), atol=1e-5)


def test_inputs_of_the_wrong_width_are_refused(backend):
    with pytest.raises(ValueError, match="5 inputs was given 4"):
        backend.run(predicted(random_network(RNG, 5, 1), (floats(RNG, 3, 4), None)))


def test_too_wide_a_layer_is_refused_by_cuda(cuda_backend):
    with pytest.raises(BackendError, match="193 units, and the GPU takes 192"):
        cuda_backend.run(predicted(random_network(RNG, 4, 193, 1), (floats(RNG, 3, 4), None)))


@quick
@given(rngs, sizes, sizes, st.sampled_from([1, 5, 11]), st.booleans())
@example(RNG, 0, 16, 5, True)
def test_pool(backend, rng, runs, width, count, ends_in_relu):
    encoder = random_network(rng, 20, width, ends_in_relu=ends_in_relu)
    x, first = floats(rng, 40 * bool(runs), 20), rng.integers(0, 41 - count, runs)
    found = fetch_floats(backend, lambda ops: ops.pool(encoder, ops.upload(x), first, count))
    hidden = expected_outputs(encoder, x)[first[:, None] + np.arange(count)]
    assert_close(found, np.hstack([hidden.mean(axis=1), hidden.max(axis=1)]), atol=1e-5)


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(0, 5, 7), (1, 1, 1), (45, 300, 500)])
def test_product(backend, rows, inputs, outputs):
    layer, x = random_network(RNG, inputs, outputs), floats(RNG, rows, inputs)
    found = fetch(backend, lambda ops: ops.product(ops.upload(x), layer))
    assert_close(found, expected_outputs(layer, x), atol=1e-5)
