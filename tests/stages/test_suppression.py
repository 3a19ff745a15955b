"""Non-maximum suppression of lines."""

import numpy as np
import pytest

from gpudetect.pipeline.suppression import MAX_OVERLAP, suppress_overlaps
from gpudetect.pipeline.text import LINE
from tests.stages.records import moved, polygon, records, rect


def kept(rects, score=0.5, sure_above=np.inf):
    """Which lines stay, given in order of falling evidence."""
    lines = records(LINE, rect=rects, evidence=10.0 ** -np.arange(len(rects)), score=score)
    return suppress_overlaps(lines, sure_above).tolist()


def test_no_lines():
    assert kept([]) == []


def test_a_beaten_line_hides_no_other():
    assert kept([rect(x, 0, 100, 20) for x in (0, 45, 90)]) == [True, False, True]


def test_evidence_times_score_wins_and_then_the_first():
    lines = records(LINE, rect=[rect(0, 0, 100, 20)] * 3, evidence=[9, 4, 1], score=[0.1, 0.5, 1])
    assert suppress_overlaps(lines, np.inf).tolist() == [False, True, False]
    assert suppress_overlaps(lines[[1, 1]], np.inf).tolist() == [True, False]


def test_what_several_lines_hide_adds_up():
    left, right, between = rect(-75, 0, 100, 20), rect(75, 0, 100, 20), rect(0, 0, 100, 20)
    assert kept([left, between]) == [True, True]
    assert kept([left, right, between]) == [True, True, False]


def test_a_better_line_hides_one_that_encloses_it():
    assert kept([rect(0, 0, 40, 10), rect(0, 0, 300, 100)]) == [True, False]


def test_a_large_line_hides_small_print_unless_that_is_sure():
    rects = [
        rect(0, 0, 300, 100),
        rect(-80, -35, 90, 20),
        rect(80, -35, 90, 20),
        rect(0, 9, 200, 60),
    ]
    assert kept(rects, [0.95, 0.95, 0.8, 0.95], sure_above=0.9) == [True, True, False, False]


def test_more_of_a_sure_line_must_be_hidden():
    half_hidden = [rect(0, 0, 100, 20), rect(50, 0, 100, 20)]
    assert kept(half_hidden, 0.95) == [True, False]
    assert kept(half_hidden, 0.95, sure_above=0.9) == [True, True]


def test_a_line_goes_when_shapely_finds_enough_of_it_covered():
    rng = np.random.default_rng(0)
    for x, y, degrees in rng.uniform((-70, -14, -90), (70, 14, 90), (60, 3)):
        pair = moved([rect(0, 0, 100, 20), rect(x, y, 100, 20)], degrees)
        share = polygon(pair[0]).intersection(polygon(pair[1])).area / 2000
        assert kept(pair) == [True, share <= MAX_OVERLAP]


@pytest.mark.parametrize("seed", range(4))
def test_order_position_and_direction_make_no_difference(seed):
    rng = np.random.default_rng(seed)
    rects = [rect(*row) for row in rng.uniform((0, 0, 30, 8, -5), (400, 150, 150, 40, 5), (60, 5))]
    lines = records(LINE, rect=rects, evidence=rng.random(60), score=rng.random(60))
    expected, order = suppress_overlaps(lines, 0.9), rng.permutation(60)
    assert 10 < expected.sum() < 50
    lines["rect"] = moved(rects, 90 * seed, (-700, 33))
    np.testing.assert_array_equal(suppress_overlaps(lines[order], 0.9), expected[order])
