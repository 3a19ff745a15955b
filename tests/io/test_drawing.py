import numpy as np
import pytest
from scipy import ndimage

from gpudetect.viz.drawing import GREEN
from tests.io.pictures import box, detections

NOISE = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)


def test_an_upright_crop_is_a_slice_with_its_margin():
    found = detections([box(30, 20, 90, 40)])
    assert np.array_equal(found.crops(NOISE, margin=0)[0], NOISE[20:40, 30:90])
    assert np.array_equal(found.crops(NOISE)[0], NOISE[18:42, 28:92])
    assert np.array_equal(found.crops(NOISE[..., ::-1], channels="bgr")[0], NOISE[18:42, 28:92])


def test_a_turned_box_is_straightened():
    found = detections([np.roll(box(30, 20, 50, 80), -1, axis=0)])
    assert np.array_equal(found.crops(NOISE, margin=0)[0], np.rot90(NOISE[20:80, 30:50]))


def test_boxes_at_the_border_and_flat_ones_give_pixels():
    corner, point = detections([box(0, 0, 40, 20), box(200, 100, 200, 100)]).crops(NOISE)
    assert np.array_equal(corner, np.pad(NOISE[:22, :42], [(2, 0), (2, 0), (0, 0)], "edge"))
    assert np.array_equal(point, NOISE[-1:, -1:])


def test_a_crop_longer_than_remap_takes():
    strip = np.tile(NOISE[:12], (1, 200, 1))
    (crop,) = detections([box(5, 1, 39990, 11)], size=(40000, 12)).crops(strip, margin=0)
    assert np.array_equal(crop, strip[1:11, 5:39990])


def test_a_crop_of_any_quad_is_the_bilinear_map_of_its_corners():
    smooth = ndimage.gaussian_filter(np.tile(NOISE, (13, 8, 1)), (1.5, 1.5, 0))
    quad = np.array([(-5, 40), (1400, 3), (1590, 1290), (90, 1100)], float)
    (crop,) = detections([quad], size=(1600, 1300)).crops(smooth, margin=0)
    v, u = ((np.arange(side) + 0.5) / side for side in crop.shape[:2])
    upper, lower = (a + u[:, None] * (b - a) for a, b in (quad[:2], quad[:1:-1]))
    x, y = (upper + v[:, None, None] * (lower - upper) - 0.5).transpose(2, 0, 1)
    expected = ndimage.map_coordinates(smooth[:, :, 1], (y, x), float, order=1, mode="nearest")
    assert np.abs(crop[:, :, 1] - expected).max() < 1.5


def test_outlines_of_small_text_on_a_large_page_leave_the_next_line_clear():
    page = np.zeros((4000, 4000), np.uint8)
    drawn = detections([box(100, 100, 300, 120), box(900, 900, 1900, 1200)], size=page.shape).draw(
        page
    )
    assert drawn[120:128, 200].any()
    assert not drawn[128:150, 200].any()
    assert np.count_nonzero(drawn[1200:1250, 1400, 1]) >= 9


def test_outlines_surround_the_text_on_a_copy():
    image = np.zeros((100, 200), np.uint8)
    drawn = detections([box(30, 20, 90, 40)]).draw(image)
    assert not image.any()
    assert not drawn[20:40, 30:90].any()
    assert not drawn[45:].any()
    assert drawn[16:20, 60, 1].max() > GREEN[1] / 2
    assert np.array_equal(detections([]).draw(NOISE), NOISE)


def test_a_large_picture_is_copied_whole():
    large = np.tile(NOISE, (19, 17, 1))[:-1, :, ::-1]
    drawn = detections([], size=large.shape[1::-1]).draw(large)
    assert np.array_equal(drawn, large)
    assert not np.shares_memory(drawn, large)


def test_another_image_is_refused():
    with pytest.raises(ValueError, match="200x100 image, and this one is 100x100"):
        detections([]).crops(NOISE[:, :100])
