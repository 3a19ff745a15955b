"""The last correction of the boxes of words and lines."""

import numpy as np
import pytest

from gpudetect.pipeline.geometry import Rect, columns_of
from gpudetect.pipeline.scene.parts import PART
from gpudetect.pipeline.scene.tighten import (
    BOX_FEATURES,
    box_features,
    deltas_to,
    tighten,
    trim_lines,
)
from gpudetect.pipeline.text import CHILD, LINE
from tests.stages.records import assert_close, linear, moved, records, rect

WORD = rect(0, 0, 80, 20)
LETTERS = [(-36, -8, -26, 6), (-5, -7, 5, 8), (26, -6, 36, 10)]
DOT = (37, -9, 39, -7)
NO_PARTS = np.zeros(0, PART)


def corrected(word, deltas, margin=0.0):
    network = linear(BOX_FEATURES, deltas)
    return tighten(records(CHILD, rect=[word]), NO_PARTS, network, margin)["rect"][0]


def test_features_say_where_the_parts_end_and_how_the_tall_ones_run():
    parts = records(PART, box=[*LETTERS, DOT], contrast=[10, 20, 30, 99])
    (found,) = box_features(records(CHILD, rect=[rect(5, 9, 80, 20, 3)]), parts)
    assert_close(found[:8] * 20, [4, 1, -1, 0, 4, 2, -4, 0])
    left, top, right, foot = np.transpose(LETTERS) / 20
    x, sin = (left + right) / 4, np.sin(np.radians(3))
    slopes = [np.cov(x, side, ddof=0)[0, 1] / (x.var() + 0.05) for side in (top, foot)]
    assert_close(found[8:14], [top.mean(), foot.mean(), *slopes, foot.std(), 30 / 80])
    assert_close(found[14:], [np.log(20 + 1), np.log(20), np.log(2), 2 * sin, sin])


def test_a_word_without_parts_counts_them_as_a_point():
    (found,) = box_features(records(CHILD, rect=[WORD]), NO_PARTS)
    assert_close(found[:15], [0.8, 0.5, -0.8, -0.5] * 2 + [0] * 7)


def test_each_word_sees_its_own_parts_in_any_order():
    rng = np.random.default_rng(0)
    words = records(CHILD, rect=[rect(*row) for row in rng.uniform(15, 60, (4, 5))])
    start, word = rng.uniform(-20, 0, (20, 2)), rng.choice([0, 2, 3], 20)
    parts = records(PART, word=word, box=np.hstack([start, start + rng.uniform(2, 30, (20, 2))]))
    for number, found in enumerate(box_features(words, parts)):
        own = records(PART, box=parts["box"][word == number][::-1])
        assert_close([found], box_features(words[[number]], own))


def test_a_network_that_repeats_the_overhang_draws_each_word_round_its_parts():
    network = linear(BOX_FEATURES, np.zeros(5), enumerate(np.eye(5)[:4]))
    words = records(CHILD, rect=moved([WORD], 40, (7, 9)), parent=3)
    found = tighten(words, records(PART, box=LETTERS), network, 0.0)
    assert_close(found["rect"], moved([rect(0, 1, 72, 18)], 40, (7, 9)))
    assert found["parent"].tolist() == [3]
    assert_close(words["rect"], moved([WORD], 40, (7, 9)))


@pytest.mark.parametrize("seed", range(5))
def test_the_deltas_to_a_true_box_give_that_box(seed):
    rng = np.random.default_rng(seed)
    true = rect(*rng.uniform((-3, -3, 74, 16, -3), (3, 3, 86, 24, 3)))
    word, true = moved([WORD, true], rng.uniform(-90, 90), (200, 100))
    (deltas,) = deltas_to(columns_of(word[None]), columns_of(true[None]))
    assert_close(corrected(word, deltas), true)
    backward = Rect(*columns_of(true[None])[:4], -true[4:5], -true[5:])
    assert_close(deltas_to(columns_of(word[None]), backward), [deltas])


def test_a_margin_is_added_on_every_side():
    assert_close(corrected(WORD, np.zeros(5), margin=0.1), rect(0, 0, 84, 24))


def test_wild_deltas_are_limited_and_never_turn_a_box_inside_out():
    assert_close(corrected(WORD, [-9, -9, 9, 9, 0]), rect(0, 0, 96, 36))
    assert_close(corrected(rect(0, 0, 4, 20), [9, 0, -9, 0, 0])[2:4], [1, 20])


@pytest.mark.parametrize("degrees", [0, 50])
def test_a_line_ends_with_its_words_and_keeps_its_height(degrees):
    lines = records(LINE, rect=moved([rect(0, 0, 200, 20), rect(0, 50, 10, 10)], degrees))
    rects = [rect(-50, 3, 40, 30), rect(30, 0, 20, 10), rect(5, 50, 30, 10)]
    trim_lines(lines, records(CHILD, rect=moved(rects, degrees), parent=[0, 0, 1]), 0.1)
    assert_close(lines["rect"], moved([rect(-15, 0, 114, 20), rect(5, 50, 32, 10)], degrees))
