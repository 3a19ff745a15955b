"""Patch sampling against SciPy, and HOG against a direct sum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tests.backend.helpers import batches, count_of, fetch, pack, padded, quick, rngs
from tests.backend.helpers import without_padding as real


@quick
@given(rngs, batches, st.integers(0, 12), st.sampled_from([(1, 1), (5, 9), (22, 22), (3, 300)]))
def test_sample(backend, rng, shapes, rows, shape):
    check_samples(backend, rng, shapes, rows, shape, 2**17)


@pytest.mark.parametrize(
    ("size", "step"), [((3, 40_000), 2**17), ((40_000, 2), 2**28), ((9, 9), 2**33)]
)
def test_positions_beyond_32_bits(backend, size, step):
    check_samples(backend, np.random.default_rng(0), [size], 40, (5, 9), step)


def check_samples(backend, rng, shapes, rows, shape, step):
    images = [rng.integers(0, 256, size, np.uint8) for size in shapes]
    pixels, planes = pack(images)
    plane, invert = rng.integers(0, len(images), rows), rng.random(rows) < 0.5
    affine = rng.integers(-step, step, (rows, 6))
    affine[:, [3, 0]] = rng.uniform(-0.1, 1.1, (rows, 2)) * np.array(shapes)[plane] * 2**16

    def job(ops):
        columns = padded(ops, plane, 0), padded(ops, affine), padded(ops, invert)
        count = count_of(ops, plane)
        return {"patches": ops.sample(ops.upload(pixels), planes, *columns, shape, count)}

    patches = real(fetch(backend, job)["patches"], rows)
    assert (patches.shape, patches.dtype) == ((rows, *shape), np.uint8)
    v, u = np.indices(shape)
    for patch, index, (x0, xu, xv, y0, yu, yv), flip in zip(
        patches, plane, affine, invert, strict=True
    ):
        where = np.stack([y0 + yu * u + yv * v, x0 + xu * u + xv * v]) // 256 / 256
        exact = ndimage.map_coordinates(images[index], where, float, order=1, mode="nearest")
        expected = np.floor(exact + 0.5)
        np.testing.assert_array_equal(patch, 255 - expected if flip else expected)


@quick
@given(
    rngs,
    st.integers(0, 30),
    st.sampled_from([(1, 1), (5, 5), (2, 19)]),
    st.sampled_from([1, 4, 7]),
    st.sampled_from([1, 8, 10, 16]),
)
def test_hog(backend, rng, rows, cells, cell, bins):
    patches = rng.integers(0, 256, (rows, cells[0] * cell + 2, cells[1] * cell + 2), np.uint8)
    patches[::3] = np.where(patches[::3] > 127, 255, 0)
    home, first, second = (rng.integers(0, top, (511, 511)) for top in (bins, 2**14, 2**14))
    votes = (home | first << 4 | second << 18).astype(np.uint32)

    def job(ops):
        return {"hog": ops.hog(padded(ops, patches), cell, votes, bins, count_of(ops, patches))}

    wide = patches.astype(int)
    at = wide[:, 2:, 1:-1] - wide[:, :-2, 1:-1] + 255, wide[:, 1:-1, 2:] - wide[:, 1:-1, :-2] + 255
    row, y, x = np.indices(at[0].shape)
    expected = np.zeros((rows, *cells, bins), np.int64)
    np.add.at(expected, (row, y // cell, x // cell, home[at]), first[at])
    np.add.at(expected, (row, y // cell, x // cell, (home[at] + 1) % bins), second[at])
    found = real(fetch(backend, job)["hog"], rows)
    np.testing.assert_array_equal(found, expected.astype(np.float32), strict=True)
