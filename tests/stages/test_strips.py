"""Straightened strips, and the columns that are kept of them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from gpudetect.backend.cpu import CPU
from gpudetect.backend.hog import CELL, COLUMNS_A_HEIGHT
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.model import Model
from gpudetect.model.settings import Tmms
from gpudetect.pipeline.regions import Pyramid
from gpudetect.pipeline.scene.chains import CHAIN
from gpudetect.pipeline.scene.strips import COLUMN, Strips, measure_blanks, smooth, text_columns
from tests.pictures import bars, lettered
from tests.stages.records import assert_close, records, rect

SCENE = Model.load("scene")
PAGE, BOXES = lettered((100, 30, "HARBOUR"), (150, 150, "ROAD"), size=(400, 240))
LINES = [rect((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0) for x0, y0, x1, y1 in BOXES]


def pyramid_of(pixels):
    return Pyramid.build(CPU, [Frame(np.ascontiguousarray(pixels))], Tmms(smallest_side=1000))


def strips_of(pixels, rects, polarity=DARK, extension=1.0):
    return Strips(pyramid_of(pixels), records(CHAIN, rect=rects, polarity=polarity), extension)


def columns_on(rects, **settings):
    chains = records(CHAIN, rect=rects, polarity=DARK)
    return text_columns(pyramid_of(PAGE), SCENE, chains, replace(SCENE.settings.group, **settings))


def blanks(darkest):
    columns = np.zeros(len(darkest), COLUMN)
    measure_blanks(np.float32(darkest[::-1]), np.arange(len(darkest))[::-1].copy(), columns)
    return columns["blanks"]


@pytest.mark.parametrize("extension", [0.0, 1.0, 2.75])
def test_columns_cover_each_chain_and_its_extension_evenly(extension):
    lengths = 1, 3.3, 12
    strips = strips_of(PAGE, [rect(99, 99, 20 * n, 20) for n in lengths], extension=extension)
    assert (np.diff(strips.chain) >= 0).all()
    for number, length in enumerate(lengths):
        u, position = strips.u[strips.chain == number], strips.position[strips.chain == number]
        assert set(np.diff(position)) == {1}
        assert_close(u, (position - position.mean()) / COLUMNS_A_HEIGHT)
        assert len(u) / COLUMNS_A_HEIGHT == pytest.approx(length + 2 * extension, abs=0.5)


def test_a_window_shows_ink_where_it_is_on_the_strip():
    # At this height, a strip has a sample for each pixel.
    height = CELL * COLUMNS_A_HEIGHT
    pixels = np.where(bars((203, 52, 205, 68)), 0, 255).astype(np.uint8)
    strips = strips_of(pixels, [rect(200, 60, height, height)], extension=0.5)
    darkest = strips.windows()[1]
    x = 200 + strips.u[:, None] * height + np.arange(darkest.shape[1]) - darkest.shape[1] / 2
    np.testing.assert_array_equal(darkest < 0.5, (x >= 203) & (x < 205))


def test_a_strip_is_the_same_when_turned_or_in_negative():
    expected = strips_of(PAGE[..., 0], LINES[:1]).windows()[0]
    x, y, length, height, *_ = LINES[0]
    turned = strips_of(np.rot90(PAGE[..., 0], -1), [rect(len(PAGE) - y, x, length, height, 90)])
    negative = strips_of(255 - PAGE[..., 0], LINES[:1], BRIGHT)
    for strips in (turned, negative):
        assert np.abs(strips.windows()[0] - expected).mean() < 0.01 * expected.std()


def test_smoothing_is_scipys_within_each_chain():
    chain = np.repeat(np.arange(4), [5, 1, 2, 9])
    logits, found = np.random.default_rng(0).random((17, 1), np.float32), np.empty(17, np.float32)
    smooth(chain, logits, found)
    for own in chain == np.arange(4)[:, None]:
        expected = ndimage.convolve1d(logits[own, 0], [0.25, 0.5, 0.25], mode="nearest")
        assert_close(found[own], expected, atol=1e-6)


def test_blanks_are_erosions_of_the_paper():
    paper = np.random.default_rng(0).random((200, 52)) < 0.7
    found = blanks(paper)
    for column, length in enumerate((2, 3, 5, 8)):
        runs = ndimage.binary_erosion(paper, np.ones((1, length), bool))
        np.testing.assert_allclose(found[:, 2 * column + 1], runs.sum(axis=1) / (53 - length), 1e-6)


def test_only_a_blank_at_the_middle_counts_as_that():
    paper = np.zeros((2, 52), np.float32)
    paper[0, 24:29], paper[1, 5:10] = 1, 1
    assert blanks(paper)[:, ::2].tolist() == [[1, 1, 1, 0], [0, 0, 0, 0]]


def test_a_shade_between_ink_and_paper_is_partly_blank():
    assert_close(blanks(np.tile([[0.2], [0.5], [0.8]], 52)), np.tile([[0], [0.5], [1]], 8))


def test_the_columns_kept_are_those_on_the_text():
    columns = columns_on([rect(200, 105, 150, 20), LINES[0]])
    assert set(columns["chain"]) == {1}
    half = LINES[0][2] / LINES[0][3] / 2
    assert_close(columns["u"][[0, -1]], [-half, half], atol=0.5)
    assert set(np.diff(columns["position"])) == {1}
    assert (columns["text"] > SCENE.settings.group.text).all()
    assert_close(np.median(columns["edges"], axis=0)[[1, 3, 4]], [-0.5, 0.5, 0], atol=0.15)


def test_a_chains_columns_do_not_depend_on_the_other_chains():
    together = columns_on(LINES * 15, text=-np.inf)
    alone = columns_on(LINES[1:], text=-np.inf)
    alone["chain"] = 29
    np.testing.assert_array_equal(together[together["chain"] == 29], alone)


def test_no_chains_have_no_columns():
    assert columns_on([]).shape == (0,)
