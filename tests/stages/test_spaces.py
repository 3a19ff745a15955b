"""The measures by which a gap is judged against its line."""

import numpy as np
from scipy import ndimage

from gpudetect.backend.cpu.tables import host_table
from gpudetect.group import spaces
from tests.pictures import CPU


def test_blanks_are_erosions_of_the_paper():
    paper = np.random.default_rng(0).random((200, 52)) < 0.7
    found = spaces.blanks(np, paper.astype(np.float32))
    for column, length in enumerate((2, 3, 5, 8)):
        runs = ndimage.binary_erosion(paper, np.ones((1, length), bool))
        np.testing.assert_allclose(found[:, 2 * column + 1], runs.sum(axis=1) / (53 - length), 1e-6)


def test_only_a_blank_at_the_middle_counts_as_that():
    paper = np.zeros((2, 52), np.float32)
    paper[0, 24:29], paper[1, 5:10] = 1, 1
    assert spaces.blanks(np, paper)[:, ::2].tolist() == [[1, 1, 1, 0], [0, 0, 0, 0]]


def columns(gaps, cell, run):
    gaps = np.array(gaps, np.float32)
    blanks = np.outer(gaps, np.arange(8, dtype=np.float32))
    return host_table(gaps=gaps, odds=-gaps, blanks=blanks, cell=np.array(cell), run=np.array(run))


def test_peaks_and_likely_gaps_are_candidates():
    gaps = [-6, -2, -3, -6, -5, -6, 1, 3, 2, -1]
    possible = spaces.candidates(CPU, columns(gaps, range(10), [0] * 10))[0]
    assert np.flatnonzero(possible).tolist() == [1, 6, 7, 8]


def test_a_line_is_judged_apart_from_the_others_of_its_batch():
    gaps = np.random.default_rng(1).normal(0, 3, 20)
    both = spaces.candidates(CPU, columns(gaps, [*range(8), *range(30, 42)], [0] * 8 + [2] * 12))
    alone = spaces.candidates(CPU, columns(gaps[8:], range(12), [0] * 12))
    for together, apart in zip(both, alone, strict=True):
        np.testing.assert_array_equal(together[8:], apart)
