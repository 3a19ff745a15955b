"""Images of unusual sizes and contents, through the default model."""

import pickle
import subprocess
import sys
import tracemalloc
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image

from gpudetect import Detector
from gpudetect.backend import cpu
from gpudetect.training.synthetic.strings import latin_lines
from tests.pictures import ious, lettered

WORD, WORD_BOX = lettered((12, 10, "Terminal"), size=(120, 44), em=22)


@pytest.fixture(scope="module")
def detector():
    return Detector(backend="numpy")


def with_words(canvas, corners):
    for x, y in corners:
        canvas[y : y + 44, x : x + 120] = WORD[:, :, 0]
    return WORD_BOX + np.tile(corners, 2)


def assert_found_once(found, boxes):
    overlaps = ious(found.xyxy, boxes)
    assert overlaps.shape == (len(boxes), len(boxes))
    assert (overlaps.max(axis=0) > 0.5).all()


def test_a_strip_40000_pixels_long(detector):
    strip = np.full((48, 40_000), 235, np.uint8)
    boxes = with_words(strip, [(0, 2), (32_720, 2), (39_880, 2)])
    found = detector(strip)
    assert_found_once(found, boxes)
    assert all(crop.min() < 60 for crop in found.crops(strip))


def test_a_narrow_image_of_steep_text(detector):
    level = lettered((10, 6, "Northern Line Platform"), size=(440, 56))[0]
    image = Image.fromarray(level).rotate(-82, Image.BICUBIC, expand=True, fillcolor=(235,) * 3)
    found = detector(image)
    (crop,) = found.crops(image)
    assert crop.shape[1] > 400 > 70 > crop.shape[0]
    assert found.mask()[np.asarray(image)[:, :, 0] < 100].mean() > 0.8


def test_a_word_that_touches_every_border(detector):
    image, (box,) = lettered((20, 20, "HANDLE"), em=50)
    x0, y0, x1, y1 = box.astype(int)
    image = image[y0:y1, x0:x1]
    found = detector(image)
    assert_found_once(found, [(0, 0, x1 - x0, y1 - y0)])
    assert ((found.quads >= 0) & (found.quads <= (x1 - x0, y1 - y0))).all()
    assert found.crops(image)[0].min() < 60


def test_small_text_in_a_100_megapixel_image(detector):
    image = np.full((10_000, 10_000), 235, np.uint8)
    # The corners, and the rows and columns at which work is most likely to be divided.
    places = [(0, 0), (9880, 9956), (4040, 4075), (8130, 8170), (4940, 4980), (2000, 6645)]
    boxes = with_words(image, places)
    tracemalloc.start()
    found = detector(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_found_once(found, boxes)
    assert peak < 4 * image.size


@pytest.fixture(scope="module")
def page():
    rng = np.random.default_rng(0)
    texts = [" ".join(latin_lines(rng, 14)).lower()[:125].strip() for _ in range(100)]
    image, boxes = lettered(
        *[(20, 20 + 26 * n, t) for n, t in enumerate(texts)], size=(1400, 2660), em=20
    )
    return image, boxes, "".join(texts).replace(" ", "")


def test_a_dense_page_of_10000_characters(detector, page):
    image, boxes, characters = page
    found = detector.levels(image)
    assert len(characters) > 10_000
    assert (ious(found["line"].xyxy, boxes).max(axis=0) > 0.5).all()
    assert len(found["line"]) == pytest.approx(100, abs=2)
    assert len(found["char"]) == pytest.approx(len(characters), rel=0.1)


def test_working_in_parts_gives_the_same_words(detector, page, monkeypatch):
    image = page[0][:300]
    whole = detector(image, level="word")
    monkeypatch.setattr(cpu, "_BLOCK_BYTES", 50_000)
    in_parts = detector(image, level="word")
    assert len(whole) > 100
    np.testing.assert_array_equal(in_parts.quads, whole.quads)


@pytest.mark.parametrize("pattern", ["noise", 1, 6])
def test_text_beside_noise_or_a_checkerboard_is_not_dropped(backend, pattern):
    if pattern == "noise":
        image = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    else:
        image = ((np.indices((300, 400)) // pattern).sum(axis=0) % 2 * 255).astype(np.uint8)
    boxes = with_words(image, [(280, 256)])
    assert_found_once(Detector(backend=backend)(image), boxes)


def test_a_pickled_detector_works_in_another_process(detector):
    program = """
import pickle, sys
detector, image = pickle.load(sys.stdin.buffer)
pickle.dump(detector(image), sys.stdout.buffer)
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps((detector, WORD)),
        capture_output=True,
        check=True,
    )
    assert_found_once(pickle.loads(done.stdout), WORD_BOX)


def test_detections_show_themselves_in_a_notebook(detector, page):
    found = detector(page[0][:100], level="word")
    shown = ET.fromstring(found._repr_html_())
    assert (
        shown.find("p").text == f"{len(found)} words in a 1400x100 image; the first 10 are listed"
    )
    assert len(shown.findall(".//polygon")) == len(found)
    assert [float(cell.text) for cell in shown.findall(".//tr")[1]][2:] == found.xyxy[
        0
    ].round().tolist()
    assert ET.fromstring(found[:0]._repr_html_()).find("p").text.startswith("0 words")


def test_the_panorama(detector, shared_data):
    found = detector(shared_data / "media/panorama/amsterdam.jpg")
    assert (found.width, found.height) == (8000, 4000)
    assert 0 < len(found) < 200
