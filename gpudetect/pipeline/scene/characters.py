"""The characters of a word: its parts, joined where several make one, as a dot and its stem do."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpudetect.backend.arrays import Features
from gpudetect.backend.jit import compiled, jitable
from gpudetect.pipeline import geometry
from gpudetect.pipeline.describe.patches import context
from gpudetect.pipeline.geometry import HEIGHT, Box
from gpudetect.pipeline.graphs import GROUP, connected_components, overlapping_pairs, search_boxes
from gpudetect.pipeline.regions import CUTOUT, Pyramid
from gpudetect.pipeline.text import CHILD

_WIDEST_CHARACTER, _WIDEST_GAP = 1.5, 0.3
"""In heights of the word."""
_STEPS_A_HEIGHT = 64


class Joints(NamedTuple):
    """Pairs of parts that together are narrow enough to be one character."""

    pairs: np.ndarray
    """(P, 2) rows of the parts, the left one first."""
    boxes: np.ndarray
    """(P, 8) float32: the two parts' boxes, in heights from the place between them."""
    squares: np.ndarray
    """A `CUTOUT` of the word's height on that place."""


def find_joints(words: np.ndarray, parts: np.ndarray) -> Joints:
    """The joints between the `PART` records of these words."""
    spans = search_boxes(len(parts))
    _spans(words, parts, spans)
    pairs = overlapping_pairs(spans)
    boxes, squares = np.empty((len(pairs), 8), np.float32), np.empty(len(pairs), CUTOUT)
    count = _describe_joints(words, parts, pairs, boxes, squares)
    return Joints(pairs[:count], boxes[:count], squares[:count])


def joint_descriptors(pyramid: Pyramid, boxes: np.ndarray, squares: np.ndarray) -> list[Features]:
    """The input of the network ``parts``: each joint's boxes, and a HOG round it."""
    return [Features(pyramid.ops.upload(boxes)), Features(context(pyramid, squares, 4, 10, 3.5))]


def join_parts(
    words: np.ndarray, parts: np.ndarray, pairs: np.ndarray, joined: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The characters, as `CHILD` records, and the character of each part."""
    character, count = connected_components(len(parts), pairs, joined)
    characters = np.empty(count, CHILD)
    _enclose(words, parts, character, np.empty((count, 4)), characters)
    return characters, character


@jitable
def _in_heights(words: np.ndarray, parts: np.ndarray, row: int) -> Box:
    height = max(words[parts[row].word].rect[HEIGHT], 1.0)
    return geometry.scaled(geometry.load_box(parts[row].box), 1 / height)


@compiled
def _spans(words: np.ndarray, parts: np.ndarray, spans: np.ndarray) -> None:
    """Search boxes along each word, which overlap where two parts are close."""
    for row in range(len(parts)):
        box = _in_heights(words, parts, row)
        spans[row, 0] = math.floor((box.left - _WIDEST_GAP / 2) * _STEPS_A_HEIGHT)
        spans[row, 2] = math.ceil((box.right + _WIDEST_GAP / 2) * _STEPS_A_HEIGHT)
        spans[row, 1], spans[row, 3], spans[row, GROUP] = 0, 1, parts[row].word


@compiled
def _describe_joints(
    words: np.ndarray, parts: np.ndarray, pairs: np.ndarray, boxes: np.ndarray, squares: np.ndarray
) -> int:
    """Move the pairs that are narrow enough to the front, describe them, and count them."""
    count = 0
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        first, second = _in_heights(words, parts, a), _in_heights(words, parts, b)
        if first.left + first.right > second.left + second.right:
            a, b, first, second = b, a, second, first
        if max(first.right, second.right) - min(first.left, second.left) >= _WIDEST_CHARACTER:
            continue
        joint, axis = (first.right + second.left) / 2, geometry.load(words[parts[a].word].rect)
        pairs[count, 0], pairs[count, 1] = a, b
        for side in range(4):
            shift = 0.0 if side % 2 else joint
            boxes[count, side], boxes[count, 4 + side] = first[side] - shift, second[side] - shift
        square = geometry.scaled(Box(joint - 0.5, -0.5, joint + 0.5, 0.5), axis.height)
        squares[count].plane, squares[count].polarity = parts[a].plane, parts[a].polarity
        geometry.store(squares[count].rect, geometry.from_local(axis, square))
        count += 1
    return count


@compiled
def _enclose(
    words: np.ndarray, parts: np.ndarray, character: np.ndarray, boxes: np.ndarray,
    characters: np.ndarray,
) -> None:  # fmt: skip
    for number in range(len(characters)):
        geometry.store(boxes[number], geometry.empty_box())
    for row in range(len(parts)):
        number = character[row]
        box = geometry.union(geometry.load_box(boxes[number]), geometry.load_box(parts[row].box))
        geometry.store(boxes[number], box)
        characters[number].parent = parts[row].word
    for number in range(len(characters)):
        axis = geometry.load(words[characters[number].parent].rect)
        geometry.store(
            characters[number].rect, geometry.from_local(axis, geometry.load_box(boxes[number]))
        )
