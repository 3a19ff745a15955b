"""Labels, statistics, samples and outlines, against scikit-image and OpenCV."""

from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given
from skimage import measure

from gpudetect.backend.cpu import rows as cpu_rows
from gpudetect.backend.protocol import (
    BRIGHT,
    DARK,
    DIAGONAL_STEP,
    REGION_COLUMNS,
    STRAIGHT_STEP,
    STRONG,
)
from tests.backend.helpers import (
    as_classes,
    batches,
    checkerboard,
    comb,
    count_of,
    fetch,
    pack,
    padded,
    quick,
    random_classes,
    rngs,
    spiral,
    unpack,
    without_padding,
)


def expected_labels(maps):
    """A label image for each map, numbered through the batch."""
    images, so_far = [], 0
    for classes in maps:
        kinds = np.where(np.isin(classes & 3, (DARK, BRIGHT)), classes & 3, 0)
        labels = measure.label(kinds, connectivity=1)
        numbers, first = np.unique(labels, return_index=True)
        kept = numbers[np.argsort(first)]
        kept = kept[np.isin(kept, labels[classes & STRONG > 0]) & (kept > 0)]
        renumber = np.zeros(labels.max() + 1, np.int32)
        renumber[kept] = so_far + 1 + np.arange(len(kept))
        images.append(renumber[labels])
        so_far += len(kept)
    return images


def expected_regions(maps, images):
    rows = []
    for plane, (classes, labels) in enumerate(zip(maps, images, strict=True)):
        for region in measure.regionprops(labels):
            (y, x), mask = region.coords.T, region.image
            y0, x0, y1, x1 = region.bbox
            values = classes[y, x].astype(int)
            moments = len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y
            runs, joins = len(x) - (mask[:, 1:] & mask[:, :-1]).sum(), (mask[1:] & mask[:-1]).sum()
            tones = np.count_nonzero(values & STRONG), (values // 8).sum()
            rows.append((plane, values[0] & 3, x[0], x0, y0, x1, y1, *moments, runs, joins, *tones))
    return np.array(rows, np.int64).reshape(-1, len(REGION_COLUMNS))


def on_regions(backend, maps, job):
    buffer, planes = pack(maps)
    return fetch(backend, lambda ops: job(ops, ops.label(ops.upload(buffer), planes))), planes


def check_labels(backend, maps):
    def job(ops, found):
        area = found.regions["area"]
        pixels = {"labels": found.labels(), "odd": found.painted(area & 1 == 1)}
        return pixels | {"regions": found.regions, "area": area}

    found, planes = on_regions(backend, maps, job)
    images = expected_labels(maps)
    assert found["labels"].dtype == np.int32
    for labels, expected in zip(unpack(found["labels"], planes), images, strict=True):
        np.testing.assert_array_equal(labels, expected)
    regions = expected_regions(maps, images)
    for name, column in zip(REGION_COLUMNS, regions.T, strict=True):
        np.testing.assert_array_equal(found["regions"][name], column, name, strict=True)
    odd = np.flatnonzero(without_padding(found["area"], len(regions)) % 2) + 1
    for mask, labels in zip(unpack(found["odd"], planes), images, strict=True):
        np.testing.assert_array_equal(mask, np.isin(labels, odd), strict=True)


@quick
@given(rngs, batches)
def test_labels_and_statistics(backend, rng, shapes):
    check_labels(backend, [random_classes(rng, shape) for shape in shapes])


@pytest.mark.parametrize(
    "mask",
    [
        pytest.param(spiral(131, 277), id="spiral"),
        pytest.param(comb(100, 300), id="comb"),
        pytest.param(checkerboard(35, 131), id="checkerboard"),
        pytest.param(np.ones((70, 300), bool), id="solid"),
        pytest.param(np.ones((3000, 1), bool), id="column"),
        pytest.param(np.ones((2, 70_000), bool), id="moments beyond 32 bits"),
    ],
)
def test_labels_of_awkward_shapes(backend, mask):
    check_labels(backend, [as_classes(mask)])


def test_one_strong_pixel_keeps_a_whole_spiral(backend):
    weak = as_classes(spiral(67, 141)) ^ STRONG
    seeded = weak.copy()
    seeded[32, 70] |= STRONG
    assert [np.count_nonzero(labels) > 4000 for labels in expected_labels([weak, seeded])] == [0, 1]
    check_labels(backend, [weak, seeded])
    check_labels(backend, [weak])


def some_regions(rng, shapes):
    """Class maps, and up to 40 rows of their regions with each one's mask. The largest is one."""
    maps = [random_classes(rng, shape) for shape in shapes]
    images = expected_labels(maps)
    areas = np.bincount(np.concatenate([labels.ravel() for labels in images]))[1:]
    rows = np.concatenate([np.argsort(areas)[-1:], rng.permutation(len(areas))[:39]])
    masks = [next(i == row + 1 for i in images if (i == row + 1).any()) for row in rows]
    return maps, rows, masks


@quick
@given(rngs, batches)
def test_samples_of_regions(backend, rng, shapes):
    maps, rows, masks = some_regions(rng, shapes)
    points = rng.integers(-(2**16), 2**16, (300, 2))
    affine = rng.integers(-(2**18), 2**18, (len(rows), 6))
    for row, mask in zip(affine, masks, strict=True):
        row[[3, 0]] = rng.choice(np.argwhere(mask)) * 2**16 + rng.integers(-(2**15), 2**15, 2)

    def job(ops, found):
        columns = padded(ops, rows, 0), padded(ops, affine)
        return {"samples": found.sample(*columns, points, count_of(ops, rows))}

    samples = without_padding(on_regions(backend, maps, job)[0]["samples"], len(rows))
    for found, row, mask in zip(samples, affine, masks, strict=True):
        x, y = ((row[i] + points @ row[i + 1 : i + 3] // 2**16 + 2**15) // 2**16 for i in (0, 3))
        inside = set(map(tuple, np.argwhere(mask).tolist()))
        assert found.tolist() == [at in inside for at in zip(y.tolist(), x.tolist(), strict=True)]


def expected_outline(mask, points):
    framed = np.pad(mask, 1).astype(np.uint8)
    (contour,), _ = cv2.findContours(framed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # OpenCV starts at the same pixel, and goes the other way round.
    path = np.concatenate([contour[:1, 0], contour[::-1, 0]]) - contour[:, 0].min(axis=0)
    steps = np.array([0, STRAIGHT_STEP, DIAGONAL_STEP])[np.abs(np.diff(path, axis=0)).sum(axis=1)]
    walked = np.concatenate([[0], np.cumsum(steps)])
    along = np.arange(points) * walked[-1] // points
    return np.column_stack([np.interp(along, walked, axis) for axis in path.T]), walked[-1]


def check_outlines(backend, maps, rows, masks, points):
    def job(ops, found):
        outlines, lengths = found.outlines(padded(ops, rows, 0), points, count_of(ops, rows))
        return {"outlines": outlines, "lengths": lengths}

    found, _ = on_regions(backend, maps, job)
    outlines, lengths = (without_padding(found[key], len(rows)) for key in ("outlines", "lengths"))
    for outline, length, mask in zip(outlines, lengths, masks, strict=True):
        expected, expected_length = expected_outline(mask, points)
        assert length == expected_length
        np.testing.assert_allclose(outline, expected, atol=1e-4)


@quick
@given(rngs, batches)
def test_outlines(backend, rng, shapes):
    check_outlines(backend, *some_regions(rng, shapes), points=int(rng.choice([1, 7, 64])))


def test_outline_of_a_spiral(backend):
    mask = spiral(45, 150)
    check_outlines(backend, [as_classes(mask)], np.array([0]), [mask], 500)


@quick
@given(rngs, batches)
def test_labels_do_not_depend_on_where_threads_divide_the_rows(numpy_backend, rng, shapes):
    def anywhere(weights, _grain):
        return sorted({0, len(weights), *rng.integers(0, len(weights), 9).tolist()})

    with patch.object(cpu_rows, "weighted_cuts", anywhere):
        cpu_rows.rows_of.cache_clear()
        check_labels(numpy_backend, [random_classes(rng, shape) for shape in shapes])
    cpu_rows.rows_of.cache_clear()
