"""Joining the parts of words into characters."""

from itertools import combinations

import numpy as np
import pytest

from gpudetect.backend.protocol import BRIGHT
from gpudetect.pipeline.scene.characters import find_joints, join_parts
from gpudetect.pipeline.scene.parts import PART
from gpudetect.pipeline.text import CHILD
from tests.stages.records import assert_close, moved, records, rect


def words_at(degrees):
    return records(CHILD, rect=moved([rect(0, 0, 200, 20), rect(0, 50, 200, 20)], degrees, (9, 7)))


@pytest.mark.parametrize("seed", range(4))
def test_joints_are_the_close_and_narrow_pairs_of_one_word_left_one_first(seed):
    rng = np.random.default_rng(seed)
    # Steps of four pixels keep every gap and width clear of its limit.
    left, word = 4 * rng.integers(-24, 20, 40), rng.integers(0, 2, 40)
    right = left + 4 * rng.integers(0, 7, 40) + 1
    parts = records(PART, word=word, box=np.column_stack([left, left * 0, right, left * 0 + 9]))
    expected = [
        [a, b]
        for a, b in combinations(range(40), 2)
        if word[a] == word[b]
        and max(left[[a, b]]) - min(right[[a, b]]) < 0.3 * 20
        and max(right[[a, b]]) - min(left[[a, b]]) < 1.5 * 20
    ]
    pairs = find_joints(words_at(0), parts).pairs
    assert sorted(np.sort(pairs).tolist()) == expected
    assert (np.diff((left + right)[pairs]) >= 0).all()


@pytest.mark.parametrize("degrees", [0, 60])
def test_a_joint_is_described_from_the_place_between_its_parts(degrees):
    boxes = [(32, -10, 40, 10), (20, -4, 28, 6)]
    joints = find_joints(
        words_at(degrees), records(PART, word=1, plane=2, polarity=BRIGHT, box=boxes)
    )
    assert joints.pairs.tolist() == [[1, 0]]
    assert_close(joints.boxes * 20, [[-10, -4, -2, 6, 2, -10, 10, 10]])
    assert_close(joints.squares["rect"], moved([rect(30, 50, 20, 20)], degrees, (9, 7)))
    assert joints.squares[["plane", "polarity"]].tolist() == [(2, BRIGHT)]


@pytest.mark.parametrize("degrees", [0, -40])
def test_a_character_encloses_the_parts_that_were_joined(degrees):
    dot, stem, other, serif = (1, -10, 3, -8), (0, -4, 4, 10), (6, -4, 16, 10), (-2, 9, 0, 10)
    parts = records(PART, word=[1, 0, 1, 1, 1], box=[dot, other, other, stem, serif])
    pairs, joined = np.array([[0, 3], [3, 2], [4, 3]]), np.array([True, False, True])
    characters, character = join_parts(words_at(degrees), parts, pairs, joined)
    assert (character.tolist(), characters["parent"].tolist()) == ([0, 1, 2, 0, 0], [1, 0, 1])
    expected = [rect(1, 50, 6, 20), rect(11, 3, 10, 14), rect(11, 53, 10, 14)]
    assert_close(characters["rect"], moved(expected, degrees, (9, 7)))


def test_no_parts_make_no_characters():
    words, parts = words_at(0), np.zeros(0, PART)
    joints = find_joints(words, parts)
    characters, _ = join_parts(words, parts, joints.pairs, np.zeros(0, bool))
    assert (joints.boxes.shape, len(characters)) == ((0, 8), 0)
