"""Patches against SciPy, and the descriptors that are made of them against direct sums."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage

from gpudetect.backend.hog import (
    BINS,
    CELL,
    COLUMN_FEATURES,
    COLUMN_ROOTS,
    SLICE,
    STRIP_ROWS,
    STRIP_TILE,
    TILE_COLUMNS,
    Grid,
    window_features,
)
from gpudetect.backend.protocol import BackendError
from tests.backend.helpers import (
    assert_close,
    batches,
    expected_histograms,
    fetch,
    fetch_floats,
    normalised,
    pack,
    positions,
    quick,
    random_patches,
    rngs,
)

RNG, ONE_PIXEL = np.random.default_rng(0), [(1, 1)]
LARGEST = Grid(8, 8, 7, 16), Grid(1, 127, 2, 8), Grid(2, 2, 31, 8)
"""The most values, the widest patch and the most samples that a GPU takes."""


class Case:
    """Random planes, and patches in and around them. Every fifth lies far outside."""

    def __init__(self, rng, shapes, count, step=2):
        self.images = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
        if rng.random() < 0.3:  # For the steepest gradients.
            self.images = [image // 128 * 255 for image in self.images]
        sources = rng.integers(0, len(shapes), count)
        corners = rng.uniform(-0.1, 1.1, (count, 2)) * np.array(shapes)[sources]
        corners[4::5] += rng.integers(-1, 2, corners[4::5].shape) * 2**30
        self.patches = random_patches(rng, sources, corners, step)
        self.patches["invert"] = rng.integers(0, 2, count)

    def arguments(self, ops):
        pixels, planes = pack(self.images)
        return ops.upload(pixels), planes, self.patches

    def greys(self, shape):
        greys = np.empty((len(self.patches), *shape), np.uint8)
        for grey, patch in zip(greys, self.patches, strict=True):
            image, where = self.images[patch["source"]], positions(patch, shape) // 256 / 256
            exact = ndimage.map_coordinates(image, where, float, order=1, mode="nearest")
            grey[:] = np.abs(255 * patch["invert"] - np.floor(exact + 0.5))
        return greys


def check_samples(backend, case, shape):
    found = fetch(backend, lambda ops: ops.sample(*case.arguments(ops), shape))
    np.testing.assert_array_equal(found, case.greys(shape), strict=True)


@quick
@given(rngs, batches, st.integers(1, 12), st.sampled_from([(1, 1), (5, 9), (22, 22), (3, 300)]))
@example(RNG, ONE_PIXEL, 5, (5, 9))
@example(RNG, ONE_PIXEL, 0, (5, 9))
def test_sample(backend, rng, shapes, count, shape):
    check_samples(backend, Case(rng, shapes, count), shape)


@pytest.mark.parametrize(
    ("size", "step"), [((3, 40_000), 2), ((40_000, 2), 2**12), ((9, 9), 2**17)]
)
def test_positions_beyond_32_bits(backend, size, step):
    check_samples(backend, Case(np.random.default_rng(0), [size], 40, step), (5, 9))


def check_hog(backend, case, grid):
    def job(ops):
        return tuple(ops.hog(*case.arguments(ops), grid, normalise=n) for n in (False, True))

    plain, scaled = fetch_floats(backend, job)
    expected = expected_histograms(case.greys(grid.samples), grid).reshape(-1, grid.size)
    assert_close(plain, expected)
    assert_close(scaled, normalised(expected))


@quick
@given(
    rngs,
    batches,
    st.integers(1, 12),
    st.sampled_from([(1, 1), (5, 5), (2, 9)]),
    st.sampled_from([1, 4, 7]),
    st.sampled_from([2, 8, 10, 16]),
)
@example(RNG, ONE_PIXEL, 5, (5, 5), 4, 8)
@example(RNG, ONE_PIXEL, 0, (5, 5), 4, 8)
def test_hog(backend, rng, shapes, count, cells, cell, bins):
    check_hog(backend, Case(rng, shapes, count), Grid(*cells, cell, bins))


@pytest.mark.parametrize("grid", LARGEST, ids=str)
def test_the_largest_hogs(backend, grid):
    check_hog(backend, Case(np.random.default_rng(0), [(200, 200)], 4, step=1), grid)


@pytest.mark.parametrize("grid", LARGEST, ids=str)
def test_a_larger_hog_is_refused_by_cuda(cuda_backend, grid):
    case, larger = Case(RNG, ONE_PIXEL, 1), grid._replace(columns=grid.columns + 1)
    with pytest.raises(BackendError, match="too large for the GPU"):
        cuda_backend.run(lambda ops: ops.hog(*case.arguments(ops), larger, normalise=True))


@pytest.mark.parametrize(("count", "grid"), [(0, Grid(5, 7)), (1, Grid(1, 3)), (9, Grid(5, 12))])
def test_slices(backend, count, grid):
    hogs = np.random.default_rng(0).random((count, grid.size + 1), np.float32)
    found = fetch(backend, lambda ops: ops.slices(ops.upload(hogs), grid))
    by_column = hogs[:, :-1].reshape(count, grid.rows, grid.columns, BINS).swapaxes(1, 2)
    runs = [by_column[:, first : first + SLICE] for first in range(grid.columns - SLICE + 1)]
    expected = np.stack(runs, axis=1).reshape(-1, SLICE * grid.rows * BINS)
    np.testing.assert_array_equal(found, expected, strict=True)


def strip_of(case):
    """Each column's (N, 56) histograms, and its (N, 28, 4) grey levels."""
    greys = case.greys(STRIP_TILE.samples)
    histograms = expected_histograms(greys, STRIP_TILE).swapaxes(1, 2).reshape(-1, COLUMN_ROOTS)
    inner = greys[:, 1:-1, 1:-1].reshape(-1, STRIP_ROWS * CELL, TILE_COLUMNS, CELL)
    return histograms, inner.swapaxes(1, 2).reshape(-1, STRIP_ROWS * CELL, CELL).astype(float)


def text_rows(greys):
    """The middle four of a strip's seven rows of cells."""
    return greys[:, 6:22]


@quick
@given(rngs, batches, st.integers(1, 8))
@example(RNG, ONE_PIXEL, 5)
@example(RNG, ONE_PIXEL, 0)
def test_strip_columns(backend, rng, shapes, count):
    case = Case(rng, shapes, count)
    found = fetch_floats(backend, lambda ops: ops.strip_columns(*case.arguments(ops)))
    histograms, greys = strip_of(case)
    text, total = text_rows(greys), histograms.sum(axis=1, keepdims=True)
    parts = np.sqrt(histograms), total, text.min(axis=1), text.mean(axis=1), greys.min(axis=2)
    assert found.shape[1] == COLUMN_FEATURES
    assert_close(found, np.hstack(parts))


def expected_window(histograms, greys):
    text, profile = text_rows(greys), greys[1:-1].min(axis=2)
    levels = np.hstack([text.min(axis=1), text.mean(axis=1)])

    def shade(level):
        return np.clip((level - levels.min()) / (np.ptp(levels) + 8), -0.3, 1.3).ravel()

    shades = shade(levels), shade(profile.min(axis=0)), shade(profile.mean(axis=0))
    return np.hstack([normalised(histograms.reshape(1, -1))[0], *shades]), shade(text.min(axis=1))


@quick
@given(rngs, batches, st.integers(1, 20), st.sampled_from([1, 6]), st.sampled_from([0.1, 2]))
@example(RNG, ONE_PIXEL, 3, 6, 2)
@example(RNG, ONE_PIXEL, 0, 6, 2)
def test_windows(backend, rng, shapes, count, half, step):
    case = Case(rng, shapes, 5, step)
    histograms, greys = strip_of(case)
    centres = rng.integers(half, len(greys) - half, count)
    found, darkest = fetch_floats(
        backend, lambda ops: ops.windows(ops.strip_columns(*case.arguments(ops)), centres, half)
    )
    assert found.shape == (count, window_features(half))
    assert darkest.shape == (count, (2 * half + 1) * CELL)
    for row, centre in enumerate(centres):
        window = slice(centre - half, centre + half + 1)
        descriptor, shades = expected_window(histograms[window], greys[window])
        assert_close(found[row], descriptor)
        assert_close(darkest[row], shades)
