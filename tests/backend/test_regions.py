"""Labelling, and all that a `Segmentation` tells of its regions, against scikit-image."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from skimage import measure

from gpudetect.backend.cpu import rows as cpu_rows
from gpudetect.backend.hog import MASK_LEVEL, Grid
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.backend.protocol import BRIGHT, DARK, MASK_TILE, PATCH, REGION, STRONG
from tests.backend.helpers import (
    as_classes,
    assert_close,
    batches,
    checkerboard,
    comb,
    expected_histograms,
    fetch,
    fetch_floats,
    pack,
    positions,
    quick,
    random_classes,
    random_patches,
    rngs,
    spiral,
    unpack,
)

FAR = 2**30
"""Pixels. In fixed point that takes more than 32 bits."""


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
            box = plane, values[0] & 3, x0, y0, x1, y1
            runs, joins = len(x) - (mask[:, 1:] & mask[:, :-1]).sum(), (mask[1:] & mask[:-1]).sum()
            tones = np.count_nonzero(values & STRONG), (values // 8).sum()
            rows.append((*box, len(x), runs, joins, *tones, x.sum(), y.sum(), x @ x, x @ y, y @ y))
    return np.array(rows, REGION)


def on_regions(maps, work):
    """A job that labels some class maps, and hands their `Segmentation` to ``work``."""
    buffer, planes = pack(maps)
    return lambda ops: work(ops.label(ops.upload(buffer), planes))


def check_labels(backend, maps):
    images = expected_labels(maps)
    expected = expected_regions(maps, images)
    numbers = np.arange(1, len(expected) + 1, dtype=np.int32)

    def work(found):
        return found.regions, found.painted(numbers), found.painted(numbers % 2 == 1)

    regions, *painted = fetch(backend, on_regions(maps, work))
    np.testing.assert_array_equal(regions, expected, strict=True)
    labels, odd = (unpack(buffer, pack(maps)[1]) for buffer in painted)
    for index, image in enumerate(images):
        np.testing.assert_array_equal(labels[index], image, strict=True)
        np.testing.assert_array_equal(odd[index], image % 2 == 1, strict=True)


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
        pytest.param(np.ones((1, 1), bool), id="one pixel"),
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


def expected_shape(region, classes, plane):
    mask, values = region.image, classes[tuple(region.coords.T)].astype(int)
    (height, width), area = mask.shape, len(values)
    across, down = (np.count_nonzero(np.diff(np.pad(mask, 1), axis=a)) / 2 for a in (1, 0))
    ratios = area / (width * height), area / (2 * (across + down)), across / height, down / width
    contrast = max((values // 8).sum(), 1) / area
    # A pixel is a unit square, which adds a twelfth to its variance.
    (yy, xy), (_, xx) = np.cov(region.coords.T, bias=True) + np.eye(2) / 12
    y, x = np.abs((np.add(region.centroid_local, 0.5)) / mask.shape - 0.5)
    return [
        *np.log([width, height, *ratios, contrast]),
        np.mean(values & STRONG > 0),
        *(xx / width**2, yy / height**2, abs(xy) / (width * height), x, y),
        *(plane["scale"] > 1, plane["channel"] > 0, values[0] & 3 == DARK),
    ]


@pytest.mark.parametrize("size", [(1, 1), (24, 37)])
def test_shapes(backend, size):
    rng, frame = np.random.default_rng(1), Frame(np.zeros((*size, 3), np.uint8))
    planes = Planes.for_frames([frame], list(CHANNELS.values()), 6)
    buffer = np.zeros(planes.size, np.uint8)
    maps = unpack(buffer, planes)
    for classes in maps:
        classes[:] = random_classes(rng, classes.shape)
        classes[0, 0] = DARK | STRONG
    expected = np.array(
        [
            expected_shape(region, classes, plane)
            for classes, plane, labels in zip(maps, planes.info, expected_labels(maps), strict=True)
            for region in measure.regionprops(labels)
        ]
    )
    chosen = rng.integers(0, len(expected), 9)

    def job(ops):
        found = ops.label(ops.upload(buffer), planes)
        return found.shapes(None).dense(), found.shapes(chosen).dense()

    every, some = fetch_floats(backend, job)
    assert_close(every, expected, atol=1e-5)
    np.testing.assert_array_equal(some, every[chosen])


def test_a_large_regions_shape(backend):
    maps = [as_classes(np.ones((3, 5000), bool))]
    (region,) = measure.regionprops(expected_labels(maps)[0])
    found = fetch_floats(backend, on_regions(maps, lambda found: found.shapes(None).dense()))
    assert_close(found[0], np.array(expected_shape(region, maps[0], pack(maps)[1].info[0])), 1e-5)


def some_regions(rng, shapes):
    """Class maps, and the ids and masks of up to 20 of their regions. The largest is one."""
    maps = [random_classes(rng, shape) for shape in shapes]
    images = expected_labels(maps)
    areas = np.bincount(np.concatenate([labels.ravel() for labels in images]))[1:]
    rows = np.concatenate([np.argsort(areas)[-1:], rng.permutation(len(areas))[:19]])
    masks = [next(i == row + 1 for i in images if (i == row + 1).any()) for row in rows]
    return maps, rows, masks


def corners_on(rng, masks):
    """A (y, x) within half a pixel of each mask. Of several, the last two lie far outside."""
    corners = np.array([rng.choice(np.argwhere(mask)) for mask in masks], float).reshape(-1, 2)
    if len(corners) > 3:
        corners[-2:] = (-FAR, 3), (2, FAR)
    return corners + rng.uniform(-0.5, 0.5, corners.shape)


def looked_up(mask, y, x):
    """The mask at each pixel, and False outside it."""
    return np.pad(mask, 1)[np.clip(y + 1, 0, len(mask) + 1), np.clip(x + 1, 0, mask.shape[1] + 1)]


def nearest(position):
    return (position + 2**15) // 2**16


@quick
@given(rngs, batches)
def test_samples_of_regions(backend, rng, shapes):
    maps, ids, masks = some_regions(rng, shapes)
    points = rng.integers(-(2**16), 2**16, (300, 2))
    patches = random_patches(rng, ids, corners_on(rng, masks), 4)
    samples = fetch(backend, on_regions(maps, lambda found: found.sample(patches, points)))
    assert (samples.shape, samples.dtype) == ((len(ids), len(points)), np.uint8)
    for found, each, mask in zip(samples, patches, masks, strict=True):
        y, x = (each[f"{a}0"] + points @ [each[f"{a}u"], each[f"{a}v"]] // 2**16 for a in "yx")
        np.testing.assert_array_equal(found, looked_up(mask, nearest(y), nearest(x)))


@quick
@given(rngs, batches, st.sampled_from([Grid(1, 1, 1, 2), Grid(4, 4), Grid(2, 5, 3, 10)]))
def test_hog_of_regions(backend, rng, shapes, grid):
    maps, ids, masks = some_regions(rng, shapes)
    patches = random_patches(rng, ids, corners_on(rng, masks), 0.5)
    found = fetch_floats(backend, on_regions(maps, lambda found: found.hog(patches, grid)))
    greys = np.zeros((len(ids), *grid.samples))
    for grey, each, mask in zip(greys, patches, masks, strict=True):
        grey[:] = MASK_LEVEL * looked_up(mask, *nearest(positions(each, grid.samples)))
    assert_close(found, np.sqrt(expected_histograms(greys, grid)).reshape(-1, grid.size))


@quick
@given(rngs, batches)
@example(np.random.default_rng(0), [(67, 259)])
def test_tiles(backend, rng, shapes):
    maps, ids, masks = some_regions(rng, shapes)
    firsts = corners_on(rng, masks).round().astype(int) - rng.integers(0, MASK_TILE, (len(ids), 2))
    corners = np.column_stack([ids, firsts[:, ::-1]])
    tiles = fetch(backend, on_regions(maps, lambda found: found.tiles(corners)))
    assert (tiles.shape, tiles.dtype) == ((len(ids), MASK_TILE), np.uint16)
    down, across = np.indices((MASK_TILE, MASK_TILE))
    for rows, (y, x), mask in zip(tiles, firsts, masks, strict=True):
        bits = rows[:, None] >> across & 1
        np.testing.assert_array_equal(bits, looked_up(mask, y + down, x + across))


@pytest.mark.parametrize("classes", [0, DARK | STRONG], ids=["no regions", "none asked for"])
def test_nothing_asked_of_regions_gives_empty_arrays(backend, classes):
    patches, points = np.zeros(0, PATCH), np.zeros((5, 2), np.int64)

    def work(found):
        return (
            found.shapes(np.zeros(0, np.int64) if classes else None).dense(),
            found.sample(patches, points),
            found.hog(patches, Grid(2, 2)),
            found.tiles(np.zeros((0, 3), np.int64)),
        )

    found = fetch(backend, on_regions([np.full((3, 3), classes, np.uint8)], work))
    assert [array.shape for array in found] == [(0, 16), (0, 5), (0, 32), (0, MASK_TILE)]


@quick
@given(rngs, batches)
def test_labels_do_not_depend_on_where_threads_divide_the_rows(numpy_backend, rng, shapes):
    def anywhere(weights, _grain):
        return sorted({0, len(weights), *rng.integers(0, len(weights), 9).tolist()})

    with patch.object(cpu_rows, "weighted_cuts", anywhere):
        cpu_rows.rows_of.cache_clear()
        check_labels(numpy_backend, [random_classes(rng, shape) for shape in shapes])
    cpu_rows.rows_of.cache_clear()
