"""Masks through time, over a textured scene that pans, with scripted detections."""

import cv2
import numpy as np
import pytest

from gpudetect.redaction.boxes import boxes_of
from gpudetect.redaction.motion import follow
from gpudetect.redaction.propagation import Sighting, propagated
from tests.io.pictures import box

SIZE = 480, 270
SCENE = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (60, 160), np.uint8), (1280, 480), None, 0, 0, 2
)


def pan_at(frame):
    """It turns round, which no steady speed foretells."""
    return round(300 + 120 * np.sin(frame / 12))


def hidden(script, frames=60, damaged=(), reading=None):
    """Each frame's rectangles in the scene. ``script`` gives a frame's (box, score) pairs."""

    def sightings():
        for n in range(frames):
            if reading is not None:
                reading.append(n)
            left, found = pan_at(n), script(n)
            quads = np.float32([box(*edges) for edges, _ in found]).reshape(-1, 4, 2) - (left, 0)
            boxes = boxes_of(quads, np.array([score for _, score in found]))
            picture = SCENE[:270, left : left + 480].copy()
            yield Sighting(n / 25, SIZE, picture, boxes, n in damaged)

    for n, boxes in enumerate(propagated(sightings(), 0.02)):
        yield boxes["rect"][:, :4] + (pan_at(n), 0, 0, 0)


def frames_with_masks(script, **options):
    return [n for n, rects in enumerate(hidden(script, **options)) if len(rects)]


def test_flow_gives_a_known_shift_and_zoom():
    before = SCENE[:270, :480].copy()
    after = cv2.warpAffine(before, np.float32([[1.04, 0, -3], [0, 1.04, 2]]), SIZE)
    rects = np.float32([[200, 100, 90, 20, 1, 0], [300, 200, 60, 30, 0.6, 0.8]])
    shift, zoom, followed = follow(before, after, rects, np.zeros((2, 2)), np.ones(2))
    np.testing.assert_allclose(shift, rects[:, :2] * 0.04 + (-3, 2), atol=0.3)
    np.testing.assert_allclose(zoom, 1.04, atol=0.01)
    assert followed.all()
    assert not follow(before, before[::-1].copy(), rects, shift, np.ones(2)).followed.any()


def test_a_mask_follows_the_picture_where_its_text_is_missed_and_does_not_swell():
    masks = list(hidden(lambda n: [((500, 100, 540, 110), 0.99)] * (n == 30)))
    for rects in masks[10:51]:
        np.testing.assert_allclose(rects, [[520, 105, 40, 10]], atol=1.5)
    assert not any(map(len, masks[:4] + masks[57:]))


def test_a_mask_is_steady_though_its_boxes_shake():
    shake = np.random.default_rng(0).uniform(-0.8, 0.8, (60, 4))
    masks = list(hidden(lambda n: [(np.array([500, 100, 600, 120]) + shake[n], 0.9)]))
    assert {len(rects) for rects in masks} == {1}
    assert np.abs(np.diff(masks, axis=0)).max() < 0.2


@pytest.mark.parametrize(
    ("score", "seen", "expected"),
    [
        (0.8, [30], []),
        (0.3, range(60), []),
        (0.99, [30], range(25, 36)),
        (0.7, range(60), range(60)),
    ],
    ids=["a flicker", "always doubtful", "sure for a moment", "confirmed"],
)
def test_a_large_box_must_be_sure_or_confirmed(score, seen, expected):
    masked = frames_with_masks(lambda n: [((450, 60, 650, 160), score)] * (n in seen))
    assert set(masked) ^ set(expected) <= {25, 35}  # These two are at the very ends of the hold.


def test_a_small_doubtful_box_is_hidden_if_it_keeps_coming_back():
    assert frames_with_masks(lambda n: [((500, 100, 524, 107), 0.1)] * (n % 2)) == list(range(60))


def test_a_lone_frame_is_judged_as_a_still():
    assert frames_with_masks(lambda _: [((500, 100, 524, 107), 0.03)], frames=1) == [0]


def test_through_damage_a_mask_lasts_and_also_stays_where_it_was():
    masks = list(hidden(lambda n: [((500, 100, 540, 110), 0.9)] * (n < 5), 70, range(5, 60)))
    left_behind = 520 - pan_at(4) + pan_at(55)
    assert sorted(masks[55][:, 0]) == pytest.approx(sorted([520, left_behind]), abs=3)
    assert not len(masks[65])


def test_only_a_few_seconds_are_read_ahead():
    reading = []
    ahead = [len(reading) - n for n, _ in enumerate(hidden(lambda _: [], 200, reading=reading))]
    assert len(ahead) == 200
    assert min(ahead[:150]) > 25
    assert max(ahead) < 60
