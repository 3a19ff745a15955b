"""Text that a plain search misses must still be hidden, and little else with it."""

from itertools import islice

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.marked_print import KINDS, marked_page
from gpudetect import Detector, redact, redact_image
from gpudetect.io import load_rgb
from gpudetect.redaction import finding
from gpudetect.redaction.boxes import boxes_of
from gpudetect.redaction.doubt import costs, least_scores
from tests.io.pictures import box
from tests.pictures import POOR_LIGHT, lettered

PLATE, (EDGES,) = lettered((90, 60, "KX19 TRM"), size=(320, 160), paper=(180,) * 3, em=28)


def inside(quad, shape):
    mask = np.zeros(shape[:2], np.uint8)
    return cv2.fillConvexPoly(mask, np.rint(quad).astype(np.int32), 1).view(bool)


def assert_hidden(after, quads):
    black = (after == 0) if after.ndim == 2 else (after == 0).all(axis=2)
    assert [black[inside(quad, black.shape)].mean() > 0.9 for quad in quads] == [True] * len(quads)


def assert_plate_alone_is_hidden(before, after):
    assert_hidden(after, [box(*EDGES)])
    np.testing.assert_array_equal(after[120:], before[120:])


@pytest.mark.parametrize("light", POOR_LIGHT)
def test_a_plate_in_poor_light(light):
    before = POOR_LIGHT[light](PLATE)
    assert_plate_alone_is_hidden(before, redact_image(before))


def test_a_plate_in_a_small_shadow():
    before = np.pad(np.uint8(PLATE * 0.1), ((0, 500), (0, 500), (0, 0)), constant_values=200)
    assert len(Detector()(before)) == 0
    assert_plate_alone_is_hidden(before, redact_image(before))


@pytest.mark.parametrize("kind", ["stuck pixel", "thermal"])
def test_a_plate_in_a_deep_image(tmp_path, kind):
    grey = PLATE[..., 0].astype(np.uint16)
    before = 29_000 + grey // 2 if kind == "thermal" else 16 * grey
    before[5, 5] = 29_000 if kind == "thermal" else 65_535
    Image.fromarray(before).save(tmp_path / "in.tif")
    (output,) = redact(tmp_path / "in.tif", tmp_path / "out.tif")
    with Image.open(output) as after:
        assert_plate_alone_is_hidden(before, np.asarray(after))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_print_on_a_rule_or_struck_through_or_in_dots(kind, seed):
    page, quads = marked_page(kind, seed)
    assert_hidden(redact_image(page), quads)


def test_the_tiniest_plate_in_any_band_of_a_large_picture(monkeypatch):
    monkeypatch.setattr(finding, "_BAND_PIXELS", 1)
    small, page = cv2.resize(PLATE, (80, 40), interpolation=cv2.INTER_AREA), np.empty((900, 99, 3))
    page[:], tops = 180, [0, 236, 366, 494, 860]
    for top in tops:
        page[top : top + 40, :80] = small
    assert_hidden(redact_image(np.uint8(page)), [box(*EDGES / 4 + [0, top] * 2) for top in tops])


def test_a_moving_plate_is_found_in_the_fields_of_an_interlaced_frame():
    combed = PLATE.copy()
    combed[1::2] = np.roll(PLATE, 45, axis=1)[1::2]
    views = finding.Finder(Detector(), 0.5).candidates(combed, interlaced=True)
    found = np.concatenate(views)["rect"]
    ends = found[:, 0] - found[:, 2] / 2, found[:, 0] + found[:, 2] / 2
    assert (min(ends[0]), max(ends[1])) == pytest.approx((EDGES[0], EDGES[2] + 45), abs=8)


def test_a_larger_box_needs_a_higher_score():
    quads = np.float32([box(0, 0, 4 * height, height) for height in (8, 20, 30, 60, 300)])
    needed = least_scores(costs(boxes_of(quads, 1)["rect"], (1280, 720)), 0.02, 0.5)
    assert needed[0] == needed[1] == pytest.approx(0.02)
    assert needed[1] < needed[2] < needed[3] < needed[4] == 0.5


@pytest.mark.parametrize(("scores", "height"), [([0.15], 10), ([0.15, 0.1], 150)])
def test_a_large_doubtful_box_needs_a_second_view_and_spares_no_text_within_it(scores, height):
    finder, large = finding.Finder(Detector(), 0.02), np.float32([box(0, 0, 300, 150)])
    small = boxes_of(np.float32([box(50, 50, 90, 60)]), 0.05)
    finder.candidates = lambda _: [small, *(boxes_of(large, score) for score in scores)]
    assert finder.in_array(PLATE)["rect"][:, 3].tolist() == [height]


@pytest.mark.parametrize("name", ["ruled_form.png", "struck_text.png", "inkjet_dots.jpg"])
def test_the_drawn_cases(shared_data, name):
    truth = (shared_data / "cases" / f"gt_{name[:-4]}.txt").read_text().splitlines()
    quads = np.float32([row.split(",")[:8] for row in truth]).reshape(-1, 4, 2)
    assert_hidden(redact_image(shared_data / "cases" / name), quads)


def test_small_and_slanted_plates_in_photographs(shared_data):
    street = load_rgb(shared_data / "media/panorama/amsterdam.jpg")[2048:2400, 7168:7680]
    assert_hidden(redact_image(street), [box(172, 155, 216, 166)])
    with av.open(shared_data / "media/video/plate.mp4") as clip:
        frames = [f.to_ndarray(format="rgb24") for f in islice(clip.decode(video=0), 90, 111, 20)]
    assert_hidden(redact_image(frames[0]), [box(118, 290, 144, 296)])
    assert_hidden(redact_image(frames[1]), [box(155, 289, 181, 296)])
