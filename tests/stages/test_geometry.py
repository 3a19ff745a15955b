"""Oriented rectangles, against shapely."""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import Box, Rect
from tests.stages.records import assert_close, moved, polygon, rect

places, sides = st.floats(-500, 500), st.floats(8, 200)
rects = st.tuples(places, places, sides, sides, st.floats(-180, 180)).map(lambda r: Rect(*rect(*r)))
quick = settings(max_examples=50, derandomize=True, deadline=None)


@quick
@given(rects)
def test_corners_and_bounds(one):
    (corners,) = geometry.corners(geometry.columns_of(np.array([one])))
    assert shapely.Polygon(corners).hausdorff_distance(polygon(one)) < 1e-6
    assert shapely.LinearRing(corners).is_ccw  # clockwise on a screen, where y points down
    assert_close(corners[1] - corners[0], (one.length * one.cos, one.length * one.sin))
    assert_close(geometry.bounds(one), polygon(one).bounds)


@quick
@given(rects, rects)
def test_a_local_box_holds_a_rectangle_tightly(one, frame):
    holder = polygon(geometry.from_local(frame, geometry.to_local(one, frame)))
    assert holder.buffer(0.01).contains(polygon(one))
    corners = shapely.get_coordinates(holder)
    for side in pairwise(corners):
        assert shapely.LineString(side).distance(polygon(one)) < 0.01


@quick
@given(rects, st.tuples(sides, sides, sides, sides))
def test_share_inside_is_exact_for_parallel_rectangles(frame, box):
    x, y, width, height = box
    one = geometry.from_local(frame, Box(x - width, y - height, x, y))
    expected = polygon(one).intersection(polygon(frame), grid_size=1e-6).area / polygon(one).area
    assert geometry.share_inside(one, frame) == pytest.approx(expected, abs=1e-3)


@quick
@given(rects, rects, st.floats(-180, 180), places, places)
def test_local_axes_move_with_their_frame(one, frame, degrees, x, y):
    both = (Rect(*row) for row in moved([one, frame], degrees, (x, y)))
    assert_close(geometry.to_local(*both), geometry.to_local(one, frame))


@quick
@given(rects, sides)
def test_growing_is_a_buffer_with_square_corners(one, margin):
    expected = polygon(one).buffer(margin, join_style="mitre")
    assert polygon(geometry.grown(one, margin, margin)).hausdorff_distance(expected) < 1e-6


def test_a_slope_turns_downhill_by_its_angle():
    assert_close(geometry.sloped(Rect(*rect(1, 2, 30, 4, 10)), 1.0), rect(1, 2, 30, 4, 55))


@pytest.mark.parametrize(("given", "rightward"), [(30, 30), (-80, -80), (120, -60), (-170, 10)])
def test_a_direction_points_right(given, rightward):
    assert_close(geometry.direction(np.radians(given)), rect(0, 0, 0, 0, rightward)[4:])


def test_a_union_starts_from_the_empty_box():
    first = geometry.union(geometry.empty_box(), Box(-5, 2, -1, 9))
    assert geometry.union(first, Box(-3, 0, 4, 3)) == (-5, 0, 4, 9)
