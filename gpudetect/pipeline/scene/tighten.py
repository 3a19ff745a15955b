"""The last correction of each word's box, from the parts that were found in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Network
from gpudetect.backend.jit import compiled, jitable
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import clipped, deviation, predict_on_host
from gpudetect.pipeline.geometry import Box, Rect

BOX_FEATURES = 19
_LARGEST_DELTA = 0.4
_LEAST_TALL = 0.35
"""In heights. Lower parts are dots, dashes and the like, which say nothing of a line's top."""


def tighten(words: np.ndarray, parts: np.ndarray, network: Network, margin: float) -> np.ndarray:
    """The words with their sides and direction corrected, and a margin in heights added."""
    tightened = words.copy()
    _apply_deltas(tightened, predict_on_host(network, box_features(words, parts)), float(margin))
    return tightened


@compiled
def trim_lines(lines: np.ndarray, words: np.ndarray, margin: float) -> None:
    """Make each line end where its words do, with a margin in heights. Words are in line order."""
    word = 0
    for number in range(len(lines)):
        axis, box = geometry.load(lines[number].rect), geometry.empty_box()
        while word < len(words) and words[word].parent == number:
            box = geometry.union(box, geometry.to_local(geometry.load(words[word].rect), axis))
            word += 1
        room, half = margin * axis.height, axis.height / 2
        ends = Box(box.left - room, -half, box.right + room, half)
        geometry.store(lines[number].rect, geometry.from_local(axis, ends))


def deltas_to(rect: Rect, true: Rect) -> np.ndarray:
    """(N, 5) what the network should say: four sides' moves, and the rise of one end."""
    (u, v) = geometry.offsets(true, rect)
    longer = true.length - rect.length
    higher = true.height - rect.height
    sides = geometry.scaled(
        Box(u - longer / 2, v - higher / 2, u + longer / 2, v + higher / 2), 1 / rect.height
    )
    cos, sin = true.cos * rect.cos + true.sin * rect.sin, true.sin * rect.cos - true.cos * rect.sin
    return np.column_stack([*sides, sin * np.sign(cos) * _half_length(rect)])


def box_features(words: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """(N, 19): where each word's parts end, what they cover, and how their tops and feet run."""
    features = np.empty((len(words), BOX_FEATURES), np.float32)
    first = parts["word"].argsort(kind="stable")
    _describe_words(words, parts.take(first), features)
    return features


@jitable
def _half_length(rect: Rect) -> Any:
    """Half a word's length, in heights."""
    return np.maximum(rect.length / (2 * np.maximum(rect.height, 1.0)), 0.5)


@jitable
def _store_overhang(out: np.ndarray, box: Box, rect: Rect) -> None:
    """How far each side of a box is from the word's own. An empty box counts as a point."""
    half_length, half_height = rect.length / 2, rect.height / 2
    own = geometry.scaled(
        Box(-half_length, -half_height, half_length, half_height), 1 / max(rect.height, 1.0)
    )
    for side in range(4):
        out[side] = clipped((box[side] if box.left <= box.right else 0.0) - own[side], 0.8)


@compiled
def _describe_words(words: np.ndarray, parts: np.ndarray, features: np.ndarray) -> None:
    row = 0
    for number in range(len(words)):
        rect, out = geometry.load(words[number].rect), features[number]
        height, half_length = max(rect.height, 1.0), _half_length(rect)
        every, tall, count = geometry.empty_box(), geometry.empty_box(), 0
        u = top = foot = uu = u_top = u_foot = foot_foot = covered = contrast = 0.0
        while row < len(parts) and parts[row].word == number:
            box = geometry.scaled(geometry.load_box(parts[row].box), 1 / height)
            every = geometry.union(every, box)
            if box.bottom - box.top > _LEAST_TALL:
                x = (box.left + box.right) / (2 * half_length)
                tall, count = geometry.union(tall, box), count + 1
                u, top, foot, uu = u + x, top + box.top, foot + box.bottom, uu + x * x
                u_top, u_foot = u_top + x * box.top, u_foot + x * box.bottom
                foot_foot += box.bottom * box.bottom
                covered, contrast = covered + box.right - box.left, contrast + parts[row].contrast
            row += 1
        _store_overhang(out, every, rect)
        _store_overhang(out[4:], tall, rect)
        each = 1 / max(count, 1)
        u, top, foot = u * each, top * each, foot * each
        spread = uu * each - u * u + 0.05
        out[8], out[9] = top, foot
        out[10], out[11] = (u_top * each - u * top) / spread, (u_foot * each - u * foot) / spread
        out[12], out[13] = deviation(foot, foot_foot * each), min(covered / (2 * half_length), 1.5)
        out[14] = math.log(contrast * each + 1)
        out[15] = math.log(height)
        out[16] = math.log(half_length)
        out[17], out[18] = clipped(rect.sin * half_length, 0.3), abs(rect.sin)


@compiled
def _apply_deltas(words: np.ndarray, deltas: np.ndarray, margin: float) -> None:
    for number in range(len(words)):
        rect, delta = geometry.load(words[number].rect), deltas[number]
        left = (clipped(delta[0], _LARGEST_DELTA) - margin) * rect.height - rect.length / 2
        top = (clipped(delta[1], _LARGEST_DELTA) - margin - 0.5) * rect.height
        right = (clipped(delta[2], _LARGEST_DELTA) + margin) * rect.height + rect.length / 2
        bottom = (clipped(delta[3], _LARGEST_DELTA) + margin + 0.5) * rect.height
        moved = geometry.from_local(
            rect, Box(left, top, max(right, left + 1), max(bottom, top + 1))
        )
        slope = clipped(delta[4], _LARGEST_DELTA) / _half_length(rect)
        geometry.store(words[number].rect, geometry.sloped(moved, slope))
