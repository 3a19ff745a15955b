"""Reading order, and the corners of quads."""

import numpy as np
import pytest

from gpudetect.backend.planes import Crop
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.ordering import in_reading_order
from gpudetect.pipeline.text import CHILD, LINE, Text
from tests.stages.records import assert_close, records, rect

WHOLE = Crop(0, 0, 500, 500)


def lines_of(rects, crop=WHOLE, **fields):
    return next(
        in_reading_order(Text.empty()._replace(lines=records(LINE, rect=rects, **fields)), crop)
    )


def page():
    """Two lines, three words and four characters, all out of order. Each has one pixel."""
    lines = records(LINE, rect=[rect(100, 80, 100, 20), rect(100, 30, 100, 20, 180)], score=[1, 2])
    words = [rect(130, 30, 40, 20, 180), rect(100, 80, 100, 20), rect(70, 30, 40, 20, 180)]
    centres = [(140, 30), (100, 80), (70, 30), (120, 30)]
    characters = records(CHILD, parent=[0, 1, 2, 0], rect=[rect(*at, 10, 20) for at in centres])
    bits = np.zeros((4, 16), np.uint16)
    bits[:, 0] = 1
    tiles = MaskTiles(np.arange(4), np.column_stack([centres, [1] * 4]), bits)
    return Text(lines, records(CHILD, parent=[1, 0, 1], rect=words), characters, tiles)


def pixels(boxes, number):
    return np.argwhere(boxes.tiles.paint([number], 500, 500))[:, ::-1].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_lines_run_down_the_page_and_left_to_right_at_one_height(seed):
    centres = np.array([(50, 34), (150, 26), (250, 30), (40, 46), (300, 47), (100, 200)])
    shuffled = np.random.default_rng(seed).permutation(centres)
    assert_close(lines_of([rect(*at, 60, 20) for at in shuffled]).quads.mean(axis=1), centres)


@pytest.mark.parametrize(
    ("length", "degrees", "forward", "stacked", "first_two"),
    [
        (80, 0, -1, 0, [(60, 90), (140, 90)]),
        (80, 180, 1, 0, [(60, 90), (140, 90)]),
        (80, 90, 1, 1, [(90, 60), (110, 60)]),
        (80, -90, 1, 1, [(90, 60), (110, 60)]),
        (80, 90, 1, 0, [(110, 60), (110, 140)]),
        (80, 90, -1, 0, [(90, 140), (90, 60)]),
        (30, 90, -1, 0, [(90, 85), (110, 85)]),
    ],
    ids=["level", "backward", "column", "column upward", "downward", "upward", "too short to tell"],
)
def test_a_quad_starts_at_its_texts_own_top_left(length, degrees, forward, stacked, first_two):
    (quad,) = lines_of(
        [rect(100, 100, length, 20, degrees)], forward=forward, stacked=stacked
    ).quads
    assert_close(quad, [*first_two, *(200 - np.array(first_two))])


def test_quads_are_in_the_whole_image_and_cut_at_its_edges():
    (quad,) = lines_of([rect(20, 10, 100, 40)], Crop(25, 100, 90, 125)).quads
    assert_close(quad, [(0, 90), (90, 90), (90, 125), (0, 125)])


def test_children_follow_their_parents_with_their_scores_and_pixels():
    lines, words, characters = in_reading_order(page(), WHOLE)
    assert (lines.parents.tolist(), lines.scores.tolist()) == ([-1, -1], [2, 1])
    assert (words.parents.tolist(), words.scores.tolist()) == ([0, 0, 1], [2, 2, 1])
    assert (characters.parents.tolist(), characters.scores.tolist()) == ([0, 1, 1, 2], [2, 2, 2, 1])
    assert_close(words.quads[:, 0], [(50, 20), (110, 20), (50, 70)])
    assert_close(characters.quads[:, 0, 0], [65, 115, 135, 95])
    assert pixels(lines, 0) == [[70, 30], [120, 30], [140, 30]]
    assert pixels(words, 1) == [[120, 30], [140, 30]]
    assert pixels(characters, 3) == [[100, 80]]


def test_the_words_of_a_column_run_down_it():
    lines = records(LINE, rect=[rect(50, 100, 100, 20, -90)], stacked=1)
    words = records(CHILD, rect=[rect(50, y, 40, 20, -90) for y in (130, 70)])
    _, found = in_reading_order(Text(lines, words, None, MaskTiles.empty()), WHOLE)
    assert_close(found.quads[:, :2], [[(40, 50), (60, 50)], [(40, 110), (60, 110)]])


def test_without_characters_the_words_own_the_pixels_which_move_with_a_crop():
    text = page()
    text = text._replace(characters=None, tiles=text.tiles.owned_by(text.characters["parent"]))
    lines, words = in_reading_order(text, Crop(5, 7, 500, 500))
    assert (pixels(lines, 1), pixels(words, 0)) == ([[105, 87]], [[75, 37]])


def test_the_text_given_is_left_as_it_was():
    text = page()
    list(in_reading_order(text, Crop(5, 7, 500, 500)))
    np.testing.assert_equal(text, page())


def test_no_text_gives_three_empty_levels():
    assert [boxes.quads.shape for boxes in in_reading_order(Text.empty(), WHOLE)] == [(0, 4, 2)] * 3
