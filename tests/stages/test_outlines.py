"""Masks in tiles against SciPy's labels, and outlines against OpenCV's contours."""

import cv2
import numpy as np
import pytest
import shapely
from scipy import ndimage

from gpudetect.pipeline.describe.outlines import mask_tiles, outlines
from gpudetect.pipeline.masks import MaskTiles
from tests.pictures import bars, regions_of
from tests.stages.records import assert_close


def blobs(seed):
    """Ragged shapes with holes and spurs, from one pixel to many tiles in size."""
    noise = np.random.default_rng(seed).standard_normal((70, 90))
    return ndimage.gaussian_filter(noise, 0.6 + seed / 2) > 0.01


def outlines_of(mask, points):
    regions, ids = regions_of(mask)
    return outlines(regions, ids, mask_tiles(regions, [ids])[0], points)


@pytest.mark.parametrize("seed", range(3))
def test_each_groups_tiles_paint_its_regions(seed):
    mask = blobs(seed)
    (labels, count), (regions, ids) = ndimage.label(mask), regions_of(mask)
    assert len(ids) == count
    groups = [np.arange(count)[::-2], np.arange(0), np.arange(count)[::3]]
    for group, tiles in zip(groups, mask_tiles(regions, [ids[g] for g in groups]), strict=True):
        assert set(tiles.owner) == set(range(len(group)))
        for owner, number in enumerate(group):
            np.testing.assert_array_equal(tiles.paint([owner], *mask.shape), labels == number + 1)


def test_every_level_of_the_pyramid_paints_in_the_frames_pixels():
    mask = bars((8, 16, 88, 24), (8, 16, 16, 96))
    regions, ids = regions_of(mask, smallest_side=24)
    (tiles,) = mask_tiles(regions, [ids])
    assert set(tiles.place[:, 2]) == {1, 2, 4}
    for owner in range(len(ids)):
        np.testing.assert_array_equal(tiles.paint([owner], *mask.shape), mask)


def test_tiles_go_to_their_owners_parents_or_are_dropped():
    mask = bars((5, 5, 25, 9), (30, 5, 34, 30), (40, 5, 44, 9))
    regions, ids = regions_of(mask)
    tiles = mask_tiles(regions, [ids])[0].owned_by(np.array([1, -1, 1]))
    assert set(tiles.owner) == {1}
    np.testing.assert_array_equal(tiles.paint([1], *mask.shape), mask & ~bars((30, 5, 34, 30)))


def test_no_tiles_paint_nothing():
    assert MaskTiles.empty().paint([0], 2, 3).tolist() == [[False] * 3] * 2


def test_an_outline_runs_clockwise_from_the_first_pixel():
    expected = [(0, 0), (2, 0), (4, 0), (4, 2), (2, 2), (0, 2)]
    assert_close(outlines_of(bars((7, 9, 12, 12)), 6), [expected])


@pytest.mark.parametrize("seed", range(3))
def test_outlines_are_evenly_spaced_on_opencvs_outer_contours(seed):
    labels, _ = ndimage.label(blobs(seed))
    found = outlines_of(labels > 0, 30)
    for number, (box, outline) in enumerate(zip(ndimage.find_objects(labels), found, strict=True)):
        own = (labels[box] == number + 1).astype(np.uint8)
        (contour,), _ = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        # OpenCV starts at the same pixel, and goes the other way round.
        path = shapely.LineString([contour[0, 0], *contour[::-1, 0]])
        points = shapely.line_interpolate_point(path, np.arange(30) / 30 * path.length)
        assert_close(outline, shapely.get_coordinates(points), atol=0.03)
