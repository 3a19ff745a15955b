import numpy as np
import pytest

from gpudetect import filters
from gpudetect.group.overlaps import unrivalled
from gpudetect.group.rules import group_by_rules
from gpudetect.backend.planes import Frame
from gpudetect.segment import Pyramid, tmms
from gpudetect.model.settings import Filters, Rules, Tmms
from gpudetect.table import Table
from tests.pictures import CPU, bars, regions_of

FILTERS = Filters((2, 50), (8, 50), 30, dilation=1, max_crowd=20, isolation=1.0)


def grouped(*boxes, **rules):
    regions = regions_of(bars(*boxes))
    scored = regions.table.assign(score=np.ones(len(boxes), np.float32))
    return group_by_rules(regions.of(scored), Rules(**rules))


def test_a_thick_stroke_is_hollow_until_its_flat_middle_is_merged():
    block = bars((20, 20, 50, 60))
    assert regions_of(block, window=9).table["area"][0] == 30 * 40 - 22 * 32
    assert regions_of(block, window=9, merge_area=22 * 32).table["area"][0] == 30 * 40


def test_gamma_brings_out_contrast_in_the_shadows_of_a_linear_sensor():
    shadow = np.where(bars((20, 20, 25, 60)), 2, 14).astype(np.uint8)
    settings = Tmms(smallest_side=1000)
    pyramid = Pyramid.build(CPU, [Frame(shadow)], settings)
    assert tmms(pyramid, settings).regions.count[0] == 0
    assert tmms(pyramid, settings, gamma=2.2).regions.count[0] == 0
    assert 200 in tmms(pyramid, settings, gamma=1.0).regions["area"]


def test_size_filter():
    regions = regions_of(bars((5, 5, 10, 25), (20, 5, 21, 45), (30, 5, 36, 65), (50, 5, 53, 14)))
    assert filters.by_size(CPU, regions.table, FILTERS).tolist() == [True, False, False, False]


def test_density_filter_drops_a_texture_and_keeps_framed_letters():
    texture = [(x, y, x + 4, y + 9) for x in range(5, 40, 5) for y in range(5, 45, 10)]
    letters = [(x, 70, x + 4, 90) for x in range(110, 350, 10)]
    frame = [(100, 60, 360, 62), (100, 98, 360, 100), (100, 60, 102, 100), (358, 60, 360, 100)]
    table = regions_of(bars(*texture, *letters, *frame)).table
    np.testing.assert_array_equal(filters.by_density(CPU, table, FILTERS), table["x0"] >= 100)


def test_isolation_filter():
    table = regions_of(bars((5, 5, 10, 25), (25, 5, 30, 25), (60, 5, 65, 25))).table
    assert filters.by_isolation(CPU, table, FILTERS).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("second", "lines"),
    [
        ((39, 40, 45, 60), 1),
        ((40, 40, 46, 60), 0),  # as far away as it is high
        ((25, 53, 31, 73), 1),
        ((25, 55, 31, 75), 0),  # 0.75 heights lower
        ((25, 30, 31, 71), 1),
        ((25, 29, 31, 72), 0),  # 1.15 heights taller
    ],
)
def test_the_three_rules(second, lines):
    assert grouped((14, 40, 20, 60), second).lines.count[0] == lines


def test_a_wide_gap_ends_a_word_and_not_the_line():
    text = grouped(*[(x, 40, x + 6, 60) for x in (10, 19, 28, 48, 57, 66)])
    np.testing.assert_allclose(text.lines["rect"], [[41, 50, 62, 20, 1, 0]])
    np.testing.assert_allclose(text.words["rect"][:, :4], [[22, 50, 24, 20], [60, 50, 24, 20]])
    assert text.letters["word"].tolist() == [0, 0, 0, 1, 1, 1]


def test_a_beaten_line_hides_no_other():
    rect = np.array([[x, 0, 100, 20, 1, 0] for x in (0, 45, 90, 0)], np.float32)
    table = Table({"rect": rect, "frame": np.array([0, 0, 0, 1])}, np.array([4]))
    kept = unrivalled(CPU, table, np.array([3.0, 2, 1, 0]), 0.4, "rivals")
    assert kept.tolist() == [True, False, True, True]


def test_a_large_line_hides_small_print_unless_that_is_sure():
    rect = [
        [0, 0, 300, 100, 1, 0],
        [-80, -35, 90, 20, 1, 0],
        [80, -35, 90, 20, 1, 0],
        [0, 9, 200, 60, 1, 0],
    ]
    table = Table({"rect": np.float32(rect), "frame": np.zeros(4, int)}, np.array([4]))
    sure = np.array([True, True, False, True])
    kept = unrivalled(CPU, table, np.array([3.0, 2, 1, 0]), 0.4, "rivals", sure)
    assert kept.tolist() == [True, True, False, False]


def test_columns_are_made_of_letters_that_are_in_no_row():
    column = [(20, y, 32, y + 20) for y in (5, 30, 55, 80)]
    rows = [(x, y, x + 12, y + 20) for x in (200, 216, 232) for y in (5, 30, 55)]
    assert grouped(*column, *rows).lines.count[0] == 3
    rect = grouped(*column, *rows, columns=True).lines["rect"]
    np.testing.assert_allclose(rect[0], [26, 52.5, 95, 12, 0, 1])
    np.testing.assert_allclose(rect[1:, 2:], [[44, 20, 1, 0]] * 3)
