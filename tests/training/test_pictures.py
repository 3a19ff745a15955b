"""Synthetic text and varied photographs keep their boxes on their text."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ImageFont
from scipy import ndimage

from gpudetect.evaluation.datasets import Sample
from gpudetect.training import labels, targets
from gpudetect.training.augment import random_warp
from gpudetect.training.driver import Source, hold_out
from gpudetect.training.synthetic.fonts import EM, Fonts
from gpudetect.training.synthetic.painting import paint_text, render_flat_text
from gpudetect.training.synthetic.typesetting import typeset
from gpudetect.training.truth import IGNORE, LINE, WORD, Truth

FONTS = Fonts([[ImageFont.load_default(EM)]], [])


def quads(*boxes):
    return np.array(boxes, np.float32)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def truth_of(boxes, texts, *, complete=True):
    ignore = np.array(texts) == "###"
    return Truth.of(Sample(Path(), quads(*boxes), texts, ignore), WORD, complete=complete)


def filled(shapes, size):
    mask = np.zeros(size, np.uint8)
    for quad in shapes:
        cv2.fillPoly(mask, [np.rint((quad - 0.5) * 16).astype(np.int32)], 1, shift=4)
    return mask.astype(bool)


@pytest.mark.parametrize("seed", range(8))
def test_painted_ink_lies_in_its_characters_and_words(seed):
    pixels = np.full((700, 900, 3), 128, np.uint8)
    truth, ink = paint_text(np.random.default_rng(seed), pixels, Truth.blank(), FONTS, 8)
    characters = filled(truth.characters, ink.shape)
    assert ink[characters].mean() > 0.2
    assert characters[ink].mean() > 0.98
    assert filled(truth.quads, ink.shape)[characters].mean() > 0.98
    assert (pixels[ink] != 128).any(axis=1).mean() > 0.95


@pytest.mark.parametrize("seed", range(12))
def test_a_random_warp_moves_the_boxes_with_the_pixels(seed):
    pixels = np.zeros((300, 1500, 3), np.uint8)
    pixels[100:160, 1100:1300] = 255
    seen, truth = random_warp(
        np.random.default_rng(seed), pixels, truth_of([(1100, 100, 1300, 160)], ["word"])
    )
    white, boxed = seen[:, :, 0] > 127, filled(truth.quads, seen.shape[:2])
    assert (white & boxed).sum() / (white | boxed).sum() > 0.85
    assert truth.rects[0, 2] > truth.rects[0, 3]


def test_words_are_joined_into_lines_and_tall_boxes_become_columns():
    boxes = [(0, 0, 50, 20), (60, 2, 90, 20), (0, 25, 50, 45), (200, 0, 220, 90), (95, 0, 99, 20)]
    truth = truth_of(boxes, ["one", "two", "a line", "down", "###"])
    assert truth.line.tolist() == [0, 0, 1, 2, 3]
    assert truth.kind.tolist() == [WORD, WORD, LINE, WORD, IGNORE]
    np.testing.assert_allclose(truth.rects[3], [210, 45, 90, 20, 0, 1])


@pytest.mark.parametrize("complete", [True, False])
def test_column_targets(complete):
    truth = truth_of([(0, 0, 50, 20), (60, 0, 90, 20)], ["one", "two"], complete=complete)
    squares = np.array([[x, 12, 20, 20, 1, 0] for x in (-20, 5, 54, 80)], np.float32)
    wanted = targets.columns_in(squares, np.ones(4, bool), truth)
    outside = labels.BACKGROUND if complete else labels.UNKNOWN
    assert wanted.text.label.tolist() == [outside] + [labels.TEXT] * 3
    assert wanted.gap[1:].tolist() == [False, True, False]
    expected = [[-0.25, -0.6, 0.75, 0.4, 0], [-0.75, -0.6, 0.5, 0.4, 0]]
    np.testing.assert_allclose(wanted.edges[[1, 3]], expected, atol=1e-6)


def test_region_labels_follow_size_and_dominant_polarity():
    word = truth_of([(0, 0, 100, 20)], ["word"])
    boxes = [(2, 1, 14, 19), (20, 1, 32, 19), (24, 5, 28, 15), (40, 2, 44, 6), (150, 0, 162, 20)]
    found = labels.label_regions(
        truth_of(boxes, ["x"] * 5).rects, np.array([1, 1, 2, 1, 1]), word.rects, np.array([False])
    )
    assert found.tolist() == [labels.TEXT] * 2 + [labels.UNKNOWN] * 2 + [labels.BACKGROUND]


def test_rendered_text_lies_in_its_boxes_on_a_flat_ground():
    pixels, truth = render_flat_text(np.random.default_rng(0), FONTS)
    ink = np.abs(pixels - np.median(pixels, axis=(0, 1))).max(axis=2) > 30
    boxed = ndimage.binary_dilation(filled(truth.quads, ink.shape), iterations=2)
    assert ink.any()
    assert boxed[ink].all()


def test_ornaments_are_drawn_outside_every_box():
    fonts, seen = Fonts(FONTS.latin, [], [np.full((9, 9), 255, np.uint8)]), 0
    for seed in range(30):
        block = typeset(np.random.default_rng(seed), fonts)
        solid = ndimage.binary_erosion(block.ink == 255, np.ones((11, 11)))
        assert not (solid & filled(block.truth.quads, solid.shape)).any()
        seen += solid.any()
    assert seen


@pytest.mark.parametrize("count", [0, 4, 5, 23, 100, 1001])
def test_a_fifth_is_held_out_in_runs_of_neighbours(count):
    (learnt,), (unseen,) = hold_out([Source(list(range(count)))], 3)
    assert sorted(learnt.samples + unseen.samples) == list(range(count))
    assert len(unseen.samples) == pytest.approx(count // 5, rel=0.2)
    assert (np.diff(unseen.samples) > 1).sum() < 8
