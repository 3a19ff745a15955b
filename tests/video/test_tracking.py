"""Tracks of scripted boxes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudetect.video.tracking import MAX_GAP_SECONDS, Tracker
from gpudetect.video.tracks import Tracks
from tests.io.pictures import box, detections
from tests.pictures import lettered


def follow(frames, rate=25):
    tracker = Tracker()
    return [tracker.update(detections(q), n / rate)[0].tolist() for n, q in enumerate(frames)]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_each_sign_keeps_one_id_through_a_pan_with_misses_and_jitter(seed):
    random = np.random.default_rng(seed)
    signs = np.array(
        [box(x, y, x + random.uniform(60, 160), y + 20) for x in (0, 220) for y in (0, 32, 64)]
    )
    angle, velocity = random.uniform(-1.5, 1.5), random.uniform(-1, 1, 2) * (15, 8)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    shown = [random.permutation(6)[: 6 if n < 3 else random.integers(2, 7)] for n in range(30)]
    frames = [
        (signs[rows] + n * velocity + random.normal(0, 0.5, (len(rows), 4, 2))) @ turn
        for n, rows in enumerate(shown)
    ]
    pairs = set(zip(np.concatenate(shown), np.concatenate(follow(frames)), strict=True))
    assert len(pairs) == len({track for _, track in pairs}) == 6


def test_the_words_of_a_scrolling_page_keep_their_ids():
    words = np.array(
        [box(x, y, x + 70, y + 14) for x in range(0, 1500, 100) for y in range(0, 900, 30)]
    )
    order = np.random.default_rng(0).permutation(len(words))
    assert follow([words, words[order] + (0, 5)])[1] == order.tolist()


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    sign, frames = [box(10, 10, 90, 30)], round(25 * MAX_GAP_SECONDS)
    assert follow([sign, *[[]] * (frames - 2), sign])[-1] == [0]
    assert follow([sign, *[[]] * (frames + 2), sign])[-1] == [1]


def test_a_large_stride_keeps_the_id():
    assert follow([[box(10, 50 * n, 90, 50 * n + 20)] for n in range(4)], rate=0.5) == [[0]] * 4


def test_a_line_that_splits_for_a_frame_keeps_its_id():
    whole, halves = [box(0, 0, 200, 20)], [box(0, 0, 110, 20), box(130, 0, 200, 20)]
    assert follow([whole, whole, halves, whole, whole]) == [[0], [0], [0, 1], [0], [0]]


def test_other_text_gets_another_id():
    small, large, far = box(40, 40, 90, 50), box(0, 0, 200, 90), box(400, 40, 450, 50)
    assert follow([[small], [large], [far]]) == [[0], [1], [2]]


def test_tracks_end_once_and_at_a_new_resolution():
    tracker, sign = Tracker(), [box(10, 10, 90, 30)]
    tracker.update(detections(sign), 0)
    ids, finished = tracker.update(detections(sign, size=(400, 200)), 0.04)
    assert (ids.tolist(), finished) == ([1], [0])
    ends = [tracker.update(detections([], size=(400, 200)), n / 2)[1] for n in range(1, 6)]
    assert ends == [[], [], [1], [], []]


@pytest.mark.parametrize("spoilt", ["blurred", "smeared", "far", "partial"])
def test_the_sharpest_whole_view_is_kept(spoilt):
    sharp, (edges,) = lettered((20, 20, "PARKING"), size=(240, 96))
    image, other = {
        "blurred": (cv2.GaussianBlur(sharp, (0, 0), 1.5), edges),
        "smeared": (cv2.blur(sharp, (7, 1)), edges),
        "far": (cv2.resize(sharp, (80, 32), interpolation=cv2.INTER_AREA), edges / 3),
        "partial": (sharp, edges - (0, 0, 70, 0)),
    }[spoilt]
    tracks = Tracks()
    for frame, (rgb, where) in enumerate([(image, other), (sharp, edges), (image, other)]):
        found = detections([box(*where)], size=rgb.shape[1::-1])
        tracks.add(replace(found, frame=frame, time=frame / 2, tracks=np.array([7]), image=rgb))
    (track,) = tracks.pop()
    assert (track.id, track.frame, track.frames, track.last_time) == (7, 1, 3, 1.0)
    assert np.array_equal(track.crop, detections([box(*edges)], size=(240, 96)).crops(sharp)[0])
    assert tracks.pop() == []
