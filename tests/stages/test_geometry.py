import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudetect import geometry, pose

places, sides = st.floats(-500, 500), st.floats(8, 200)
rects = st.tuples(places, places, sides, sides, st.floats(-1.5, 1.5)).map(
    lambda r: np.array([[*r[:4], np.cos(r[4]), np.sin(r[4])]], np.float32)
)
quick = settings(max_examples=50, derandomize=True, deadline=None)


def polygon(rect):
    return shapely.Polygon(geometry.corners(np, rect)[0])


@quick
@given(rects)
def test_corners_and_bounds(rect):
    assert polygon(rect).area == pytest.approx(rect[0, 2] * rect[0, 3], rel=1e-3)
    assert polygon(rect).exterior.is_ccw  # clockwise on a screen, where y points down
    outward = (geometry.bounds(np, rect)[0] - polygon(rect).bounds) * (-1, -1, 1, 1)
    assert ((outward > -0.01) & (outward < 1.01)).all()


@quick
@given(rects, rects)
def test_extents_hold_a_rectangle_tightly(rect, frame):
    holder = polygon(geometry.within(np, frame, geometry.extents(np, rect, frame)))
    assert holder.buffer(0.01).contains(polygon(rect))
    assert not holder.buffer(-0.05).contains(polygon(rect))


@quick
@given(rects, st.tuples(sides, sides, sides, sides))
def test_share_inside_is_exact_for_parallel_rectangles(frame, box):
    x, y, width, height = box
    rect = geometry.within(np, frame, np.array([[x - width, y - height, x, y]]))
    expected = polygon(rect).intersection(polygon(frame)).area / polygon(rect).area
    assert geometry.share_inside(np, rect, frame)[0] == pytest.approx(expected, abs=1e-3)


@quick
@given(rects, st.floats(-1, 1), st.floats(0.5, 2), st.floats(-1.5, 1.5))
def test_a_change_of_pose_lands_on_the_line(line, off, growth, angle):
    height = line[0, 3]
    start = geometry.within(np, line, np.array([[0, off - 1, 30, off + 1]]) * height / 3)
    start[0, 2:] = growth * height, growth * height, np.cos(angle), np.sin(angle)
    landed = pose.changed(np, start, pose.change_to(np, start, line))
    assert geometry.offsets(landed, line)[1][0] == pytest.approx(0, abs=0.02)
    np.testing.assert_allclose(landed[0, 3:], line[0, 3:], rtol=1e-3, atol=1e-3)
