"""The regions that are the parts of a word."""

import numpy as np
import pytest
from skimage import draw

from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.pipeline.describe.outlines import mask_tiles
from gpudetect.pipeline.scene.parts import find_parts, regions_near_words
from gpudetect.pipeline.text import CHILD, LINE
from tests.pictures import bars, regions_of
from tests.stages.records import assert_close, moved, polygon, records, rect

WORD = rect(100, 50, 80, 20)


def parts_of(mask, rects, polarity=DARK, **tmms):
    """The parts among a mask's dark regions, of words that each fill a line."""
    regions, ids = regions_of(mask, **tmms)
    lines = records(LINE, rect=rects, polarity=polarity)
    words = records(CHILD, rect=rects, parent=np.arange(len(rects)))
    pairs = regions_near_words(regions, ids, lines, words)
    return find_parts(regions, words, pairs, *mask_tiles(regions, [pairs[:, 1].copy()]))


def test_parts_have_their_boxes_in_the_words_axes_and_their_own_pixels():
    inside = [(62, 40, 70, 60), (110, 44, 130, 58)]
    mask = bars((200, 5, 208, 25), (50, 30, 61, 41), *inside, (90, 80, 98, 100))
    parts, tiles = parts_of(mask, [WORD])
    assert_close(parts["box"], np.subtract(inside, (100, 50) * 2))
    assert parts[["word", "polarity", "contrast"]].tolist() == [(0, DARK, 255 >> 3)] * 2
    for number, box in enumerate(inside):
        np.testing.assert_array_equal(tiles.paint([number], *mask.shape), bars(box))


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((135, 42, 143, 58), (137, 42, 145, 58)),
        ((90, 56, 98, 62), (90, 58, 98, 64)),
        ((53, 48, 100, 52), (51, 48, 100, 52)),
        ((90, 40, 98, 67), (90, 40, 98, 69)),
    ],
    ids=["centre along", "centre down", "sticks out along", "sticks out down"],
)
def test_a_part_has_its_centre_in_the_word_and_sticks_out_little(inside, outside):
    assert [len(parts_of(bars(box), [WORD])[0]) for box in (inside, outside)] == [1, 0]


def test_a_region_of_the_other_polarity_is_no_part():
    parts, tiles = parts_of(bars((62, 40, 70, 60)), [WORD], BRIGHT)
    assert (len(parts), len(tiles.owner)) == (0, 0)


def test_no_words_have_no_parts():
    assert len(parts_of(bars((62, 40, 70, 60)), [])[0]) == 0


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 0, 2]])
def test_where_words_overlap_a_region_goes_to_the_nearest_middle(order):
    words = np.array([rect(100, y, 80, 30) for y in (42, 50, 58)])[order]
    parts, _ = parts_of(bars((70, 38, 76, 48), (90, 44, 96, 54), (110, 52, 116, 62)), words)
    assert np.take(order, parts["word"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("height", "plane"), [(43, 0), (44, 1), (88, 2)])
def test_a_high_line_takes_its_parts_from_a_reduced_level(height, plane):
    parts, _ = parts_of(bars((96, 40, 104, 80)), [rect(100, 60, 200, height)], smallest_side=24)
    assert parts["plane"].tolist() == [plane]
    assert_close(parts["box"], [(-4, -20, 4, 20)])


@pytest.mark.parametrize("degrees", [30, -65])
def test_a_tilted_part_gets_a_tight_box(degrees):
    word, letter = moved([rect(0, 0, 90, 30), rect(20, 2, 8, 24)], degrees, (100, 60))
    mask = draw.polygon2mask((120, 200), np.array(polygon(letter).exterior.coords)[:, ::-1] - 0.5)
    assert_close(parts_of(mask, [word])[0]["box"], [(16, -10, 24, 14)], atol=0.75)
