"""Segmentation by toggle mapping, and grouping by the three rules."""

import numpy as np
import pytest

from gpudetect.backend.cpu import CPU
from gpudetect.backend.planes import Frame
from gpudetect.model.settings import RuleGrouping, Tmms
from gpudetect.pipeline.papers.rules import group_by_rules
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.segment import segment
from tests.pictures import bars, regions_of


def grouped(*boxes, **rules):
    shapes = Shapes(*regions_of(bars(*boxes)))
    return group_by_rules(shapes, np.ones(len(boxes), np.float32), RuleGrouping(**rules))


def test_a_thick_stroke_is_hollow_until_its_flat_middle_is_merged():
    block = bars((20, 20, 50, 60))
    assert Shapes(*regions_of(block, window=9)).table["area"][0] == 30 * 40 - 22 * 32
    assert Shapes(*regions_of(block, window=9, merge_area=22 * 32)).table["area"][0] == 30 * 40


def test_gamma_brings_out_contrast_in_the_shadows_of_a_linear_sensor():
    shadow = np.where(bars((20, 20, 25, 60)), 2, 14).astype(np.uint8)
    frames, settings = [Frame(shadow)], Tmms(smallest_side=1000)
    assert len(segment(CPU, frames, settings).table) == 0
    assert len(segment(CPU, frames, settings, gamma=2.2).table) == 0
    assert 200 in segment(CPU, frames, settings, gamma=1.0).table["area"]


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
    assert len(grouped((14, 40, 20, 60), second).lines) == lines


def test_a_wide_gap_ends_a_word_and_not_the_line():
    text = grouped(*[(x, 40, x + 6, 60) for x in (10, 19, 28, 48, 57, 66)])
    np.testing.assert_allclose(text.lines["rect"], [[41, 50, 62, 20, 1, 0]])
    np.testing.assert_allclose(text.words["rect"][:, :4], [[22, 50, 24, 20], [60, 50, 24, 20]])
    assert text.letters["parent"].tolist() == [0, 0, 0, 1, 1, 1]


def test_columns_are_made_of_letters_that_are_in_no_row():
    column = [(20, y, 32, y + 20) for y in (5, 30, 55, 80)]
    rows = [(x, y, x + 12, y + 20) for x in (200, 216, 232) for y in (5, 30, 55)]
    assert len(grouped(*column, *rows).lines) == 3
    rect = grouped(*column, *rows, columns=True).lines["rect"]
    np.testing.assert_allclose(rect[0], [26, 52.5, 95, 12, 0, 1])
    np.testing.assert_allclose(rect[1:, 2:], [[44, 20, 1, 0]] * 3)
