"""A region's estimate of its line."""

import numpy as np
import shapely

from gpudetect.pipeline.geometry import columns_of
from gpudetect.pipeline.regions import CUTOUT
from gpudetect.pipeline.scene.pose import apply_deltas, deltas_to, first_poses
from tests.pictures import bars, regions_of
from tests.stages.records import assert_close, moved, records, rect


def after(poses, deltas):
    poses = records(CUTOUT, rect=poses)
    apply_deltas(poses, np.array(deltas, np.float32))
    return poses["rect"]


def test_a_first_pose_is_a_square_as_high_as_its_region_unless_that_is_flat_or_tiny():
    poses = first_poses(*regions_of(bars((10, 10, 16, 30), (40, 10, 120, 14), (150, 10, 152, 14))))
    assert_close(poses["rect"], [rect(13, 20, 20, 20), rect(80, 12, 20, 20), rect(151, 12, 6, 6)])


def test_a_first_pose_is_in_the_frames_pixels_on_every_level():
    poses = first_poses(*regions_of(bars((8, 16, 16, 56)), smallest_side=24))
    assert poses["plane"].tolist() == [0, 1, 2]
    assert_close(poses["rect"], [rect(12, 36, 40, 40)] * 3)


def test_the_deltas_to_a_line_land_on_its_nearest_point():
    rng = np.random.default_rng(0)
    for x, y, side, turn, degrees in rng.uniform(
        (-40, -9, 10, -89, -89), (40, 9, 40, 89, 89), (50, 5)
    ):
        both = [
            rect(x, y, side, side, turn),
            rect(0, 0, 100, 20),
            rect(-50, 0, 0, 0),
            rect(50, 0, 0, 0),
        ]
        pose, line, *ends = moved(both, degrees, (300, -70))
        (landed,) = after([pose], deltas_to(columns_of(pose[None]), columns_of(line[None])))
        middle = shapely.LineString([end[:2] for end in ends])
        nearest = middle.interpolate(middle.project(shapely.Point(pose[:2])))
        assert_close(landed, rect(nearest.x, nearest.y, 20, 20, degrees))


def test_a_line_has_no_arrow():
    pose = columns_of(np.array([rect(3, 4, 15, 15, 20)] * 2))
    lines = columns_of(np.array([rect(0, 0, 90, 20, degrees) for degrees in (35, 215)]))
    assert_close(*deltas_to(pose, lines))


def test_a_wild_delta_is_limited():
    found = after([rect(0, 0, 20, 20)] * 2, [(9, -9, 9, 1, 0), (0, 0, -9, 1, 0)])
    assert_close(found, [rect(30, -30, *[20 * np.exp(1.5)] * 2), rect(0, 0, 6, 6)])
