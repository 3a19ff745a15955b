"""The geometric filters."""

from dataclasses import replace

import numpy as np
import pytest

from gpudetect.backend.protocol import BRIGHT, DARK, REGION
from gpudetect.model.settings import Filters
from gpudetect.pipeline import filters
from tests.pictures import bars, regions_of
from tests.stages.records import records

FILTERS = Filters((2, 50), (8, 50), 30, dilation=1, max_crowd=20, isolation=1.0)


def passes(width, height, settings=FILTERS, heights=None):
    regions, (bar,) = regions_of(bars((5, 5, 5 + width, 5 + height)), merge_area=10_000)
    return bar in filters.by_size(regions, settings, heights)


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((2, 40), (1, 40)),
        ((50, 10), (51, 10)),
        ((6, 8), (6, 7)),
        ((6, 50), (6, 51)),
        ((3, 10), (3, 9)),
    ],
    ids=["narrowest", "widest", "lowest", "highest", "area"],
)
def test_each_limit_on_size_is_inclusive(inside, outside):
    assert passes(*inside)
    assert not passes(*outside)


def test_either_side_may_give_the_least_length():
    settings = replace(FILTERS, min_length=12)
    assert [passes(*size, settings) for size in ((12, 8), (8, 12), (11, 11))] == [True, True, False]


def test_a_region_must_suit_the_heights_wanted():
    assert [passes(5, 20, heights=(low, 100)) for low in (60, 61)] == [True, False]
    assert [passes(15, 20, heights=(1, high)) for high in (10, 9)] == [True, False]


def test_the_heights_wanted_are_in_the_frames_pixels_and_other_limits_in_the_planes():
    regions, dark = regions_of(bars((8, 8, 24, 88)), smallest_side=24)
    kept = np.intersect1d(dark, filters.by_size(regions, FILTERS, (200, 300)))
    assert regions.plane_info["scale"][regions.table["plane"][kept]].tolist() == [2, 4]


def test_density_filter_drops_a_texture_and_keeps_framed_letters():
    texture = [(x, y, x + 4, y + 9) for x in range(5, 40, 5) for y in range(5, 45, 10)]
    letters = [(x, 70, x + 4, 90) for x in range(110, 350, 10)]
    frame = [(100, 60, 360, 62), (100, 98, 360, 100), (100, 60, 102, 100), (358, 60, 360, 100)]
    regions, ids = regions_of(bars(*texture, *letters, *frame))
    kept = filters.by_density(regions, ids, FILTERS)
    np.testing.assert_array_equal(kept, ids[regions.table["x0"][ids] >= 100])
    roomier = replace(FILTERS, max_crowd=len(texture))
    np.testing.assert_array_equal(filters.by_density(regions, ids, roomier), ids)


def test_isolation_filter():
    regions, ids = regions_of(bars((5, 5, 10, 25), (25, 5, 30, 25), (60, 5, 65, 25)))
    np.testing.assert_array_equal(filters.by_isolation(regions, ids, FILTERS), ids[:2])


def test_only_regions_of_one_plane_and_polarity_are_neighbours():
    table = records(REGION, plane=[0, 0, 1, 0], polarity=[DARK, BRIGHT, DARK, DARK], x1=5, y1=5)
    assert filters.nearby_pairs(table, 0, 0).tolist() == [[0, 3]]


def test_no_regions_pass_every_filter():
    regions, ids = regions_of(bars())
    assert len(filters.by_size(regions, FILTERS, None)) == 0
    assert len(filters.by_density(regions, ids, FILTERS)) == 0
    assert len(filters.by_isolation(regions, ids, FILTERS)) == 0
