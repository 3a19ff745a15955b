"""The kinds of text that the default model must find, in a typeface that it has not learnt."""

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage import data

from gpudetect import Detector
from gpudetect.demo import sample
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import load_dataset
from tests.pictures import ious, lettered

BLACK, WHITE = (20, 20, 20), (235, 235, 235)
RED, GREEN = (220, 50, 50), (30, 146, 50)  # equally bright


@pytest.fixture(scope="module")
def detector():
    return Detector("scene", "numpy")


def only_line(found, box, overlap=0.55):
    assert len(found) == 1
    assert ious(found.xyxy, np.reshape(box, (1, 4))).item() > overlap


def test_the_demo_has_its_lines_and_nothing_else(detector):
    image, boxes = sample()
    overlaps = ious(detector(image).xyxy, boxes)
    assert overlaps.shape == (len(boxes), len(boxes))
    assert (overlaps.max(axis=0) > 0.5).all()


@pytest.mark.parametrize("em", [12, 16, 30, 70, 200, 520])
def test_any_size_in_a_full_hd_frame(detector, em):
    image, boxes = lettered((60, 200, "BRAKE"), size=(1920, 1080), em=em)
    only_line(detector(image), boxes)


@pytest.mark.parametrize("angle", [-80, -60, -35, -10, 20, 45, 65, 90, 180])
def test_any_angle(detector, angle):
    level, ((x0, y0, x1, y1),) = lettered((70, 175, "Harbour Road"), size=(400, 400))
    image = Image.fromarray(level).rotate(angle, Image.BICUBIC, fillcolor=(235, 235, 235))
    (quad,) = detector(image).quads
    sides = quad[1] - quad[0], quad[3] - quad[0]
    short, long = sorted(sides, key=np.linalg.norm)
    assert abs(np.sin(np.arctan2(-long[1], long[0]) - np.radians(angle))) < 0.05
    assert np.linalg.norm(long) == pytest.approx(x1 - x0, rel=0.12)
    assert np.linalg.norm(short) == pytest.approx(1.2 * (y1 - y0), rel=0.3)


@pytest.mark.parametrize("turns", [1, 3])
def test_sideways_text_is_read_in_its_own_order_and_cropped_upright(detector, turns):
    level = lettered((70, 175, "Harbour Road 42"), size=(440, 400))[0]
    image = np.rot90(level, turns)
    widths = np.diff(detector(image, level="word").quads[:, :2], axis=1)[:, 0]
    assert np.argsort(-np.linalg.norm(widths, axis=1)).tolist() == [0, 1, 2]
    (crop,), (wanted,) = (detector(each).crops(each) for each in (image, level))
    crop = np.asarray(Image.fromarray(crop).resize(wanted.shape[1::-1]))
    upright, inverted = (
        np.corrcoef(c.ravel(), wanted.ravel())[0, 1] for c in (crop, crop[::-1, ::-1])
    )
    assert upright > max(inverted, 0.4)


def test_ten_pixel_text_in_a_busy_full_hd_frame(detector):
    frame = np.array(Image.fromarray(data.coffee()).resize((1920, 1080)))
    label, boxes = lettered((10, 8, "GATE 27 CLOSED"), size=(140, 30), em=14)
    frame[700:730, 1500:1640] = label
    assert boxes[0, 3] - boxes[0, 1] <= 10
    assert ious(detector(frame).xyxy, boxes + (1500, 700) * 2).max() > 0.5


def test_text_that_differs_in_colour_alone(detector):
    image, boxes = lettered((40, 60, "Garden Centre"), ink=RED, paper=GREEN)
    assert np.ptp(np.asarray(Image.fromarray(image).convert("L"))) <= 3
    only_line(detector(image), boxes)


@pytest.mark.parametrize("words", [("CANS ONLY", "GLASS"), ("Exit", "Platform 12")])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ((BLACK, WHITE), (WHITE, BLACK)),
        ((WHITE, RED), (RED, WHITE)),
        ((BLACK, WHITE), (RED, GREEN)),
        ((WHITE, GREEN), (RED, GREEN)),
    ],
)
def test_signs_of_other_colours_in_one_line(detector, words, one, other):
    width = int(lettered((20, 60, words[0]))[1][0, 2]) + 25
    left, first = lettered((20, 60, words[0]), size=(width, 160), ink=one[0], paper=one[1])
    right, second = lettered((25, 60, words[1]), size=(300, 160), ink=other[0], paper=other[1])
    found = detector(np.hstack([left, right])).xyxy
    for start, _, end, _ in np.vstack([first, second + (width, 0) * 2]):
        assert ((found[:, 0] < start + 5) & (found[:, 2] > end - 5)).any()


def test_blurred_text_whose_letters_touch(detector):
    image, boxes = lettered((40, 60, "Common Room"), em=28)
    only_line(detector(Image.fromarray(image).filter(ImageFilter.GaussianBlur(2))), boxes)


def test_most_lone_characters(detector):
    pictures = [lettered((280, 50, character), em=100) for character in "ABCDEFGHKMNPRSWZ23456789"]
    found = [(detector(image), boxes) for image, boxes in pictures]
    assert sum(len(lines) for lines, _ in found) >= 19
    for lines, boxes in found:
        assert (ious(lines.xyxy, boxes) > 0.4).all()


@pytest.mark.parametrize("level", ["line", "word"])
def test_a_level_alone_is_as_it_is_among_all(detector, level):
    image = sample()[0]
    alone, among = detector(image, level=level), detector.levels(image)[level]
    assert np.array_equal(alone.quads, among.quads)
    assert alone[1].mask().any()
    assert np.array_equal(alone[1].mask(), among[1].mask())


def test_a_column_of_upright_characters_is_one_line_read_downward(detector):
    code = [(100, 20 + 38 * row, character) for row, character in enumerate("MSKU482736")]
    image, boxes = lettered(*code, size=(240, 460))
    found = detector.levels(image)
    only_line(found["line"], [*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)])
    assert (ious(found["char"].xyxy, boxes).diagonal() > 0.5).all()
    (crop,) = found["line"].crops(image)
    assert crop.shape[0] > 5 * crop.shape[1]


def test_rows_of_spaced_characters_are_read_as_rows(detector):
    rows = "TCNU", "8137465", "45R1"
    places = [
        (150 + 36 * x, 40 + 46 * y, c) for y, row in enumerate(rows) for x, c in enumerate(row)
    ]
    image, boxes = lettered(*places, ink=(240, 240, 240), paper=(30, 70, 120))
    wanted = [[*b[:, :2].min(axis=0), *b[:, 2:].max(axis=0)] for b in np.split(boxes, [4, 11])]
    assert (ious(detector(image).xyxy, wanted).diagonal() > 0.6).tolist() == [True] * 3


def test_a_container_code_is_one_line_across_gaps_and_door_bars(detector):
    groups = (30, 90, "TGHU"), (190, 90, "482736"), (375, 90, "5")
    image, boxes = lettered(*groups, ink=(240, 240, 240), paper=(120, 40, 30))
    image[:, 160:169], image[:, 348:357] = 170, 170
    only_line(detector(image), [*boxes[0, :2], *boxes[-1, 2:]])


@pytest.mark.parametrize("texture", [data.brick, data.grass, data.gravel, data.checkerboard])
def test_textures_are_not_text(detector, texture):
    assert len(detector(texture())) == 0


@pytest.mark.parametrize(
    ("model", "level", "metric", "floor"),
    [
        ("fabrizio", "word", metrics.icdar2003, 0.56),
        ("scene", "word", metrics.deteval, 0.77),
        ("scene", "word", metrics.icdar2003, 0.70),
        ("scene", "line", metrics.coverage, 0.90),
    ],
)
def test_accuracy_on_photographs(shared_data, model, level, metric, floor):
    detector, samples = Detector(model, "numpy"), load_dataset(shared_data / "dev/icdar2003")
    assert metric([(s, detector(s.image, level=level).quads) for s in samples]).f >= floor
