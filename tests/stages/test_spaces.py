"""The measures by which a gap is judged against its line."""

import numpy as np
from scipy.signal import argrelmax

from gpudetect.pipeline.scene.spaces import SPACE_FEATURES, possible_spaces, split_runs
from gpudetect.pipeline.scene.strips import COLUMN
from tests.stages.records import assert_close, records


def spaces_in(gaps, position=None, chain=0):
    position = np.arange(len(gaps)) if position is None else position
    fields = {"gap": gaps, "text": np.negative(gaps), "blanks": np.outer(gaps, np.arange(8))}
    columns = records(COLUMN, position=position, chain=chain, **fields)
    return possible_spaces(columns, split_runs(columns, 0.5))


def test_a_run_ends_with_its_chain_or_at_a_break_longer_than_the_bridge():
    columns = records(COLUMN, chain=[0, 0, 0, 0, 1, 1], position=[6, 7, 10, 14, 15, 16])
    assert split_runs(columns, 0.5).tolist() == [0, 3, 4, 6]
    assert split_runs(columns, 0.75).tolist() == [0, 4, 6]


def test_no_columns_have_no_spaces():
    rows, features = spaces_in([])
    assert (rows.shape, features.shape) == ((0,), (0, SPACE_FEATURES))


def test_peaks_and_likely_gaps_are_candidates():
    assert spaces_in([-6, -2, -3, -6, -5, -6, 1, 3, 2, -1])[0].tolist() == [1, 6, 7, 8]


def test_features_are_the_neighbours_the_place_and_the_whole_run():
    gaps = np.random.default_rng(0).uniform(-7, 7, 40)
    around, text = np.pad(gaps, 4, constant_values=-8), np.pad(-gaps, 4, constant_values=-4)
    peaks = argrelmax(around)[0] - 4
    sums = [len(peaks), gaps[peaks].sum(), gaps.sum(), gaps @ gaps / 8, *gaps.sum() * np.arange(8)]
    rows, features = spaces_in(gaps)
    assert set(rows) == set(peaks[gaps[peaks] > -4]) | set(np.flatnonzero(gaps > 0))
    for row, found in zip(rows, features, strict=True):
        neighbours = around[row : row + 9], text[row : row + 9 : 2]
        place, blanks = np.log([row + 1, 40 - row]), gaps[row] * np.arange(8)
        assert_close(found, np.hstack([*neighbours, place, np.divide(sums, 40), blanks]))


def test_columns_past_a_break_are_not_neighbours():
    gaps, position = [-6, 1, 2, 3, 20, -6], [0, 6, 7, 9, 10, 11]
    rows, features = spaces_in(gaps, position, chain=[0, 1, 1, 1, 1, 2])
    assert rows.tolist() == [1, 2, 3, 4]
    assert features[2, :9].tolist() == [-8, -8, -8, -8, 3, 8, -8, -8, -8]
    np.testing.assert_array_equal(spaces_in(gaps[1:5], position[1:5])[1][2, :9], features[2, :9])


def test_a_line_is_judged_apart_from_the_others_of_its_batch():
    gaps = np.random.default_rng(1).normal(0, 3, 20)
    (rows, features), alone = spaces_in(gaps, chain=[0] * 8 + [2] * 12), spaces_in(gaps[8:])
    np.testing.assert_array_equal(rows[rows >= 8] - 8, alone[0])
    np.testing.assert_array_equal(features[rows >= 8], alone[1])
