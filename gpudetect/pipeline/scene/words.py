"""Decoding strips: from their scored columns to words and lines."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gpudetect.backend.arrays import Network
from gpudetect.backend.jit import compiled, jitable
from gpudetect.model.settings import LearnedGrouping
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import clipped, deviation, predict_on_host, probability
from gpudetect.pipeline.geometry import Box
from gpudetect.pipeline.scene.spaces import possible_spaces, split_runs
from gpudetect.pipeline.text import CHILD, LINE

SIGHT = 0.75
"""The farthest, in heights, that ``edges`` reports a word's end to be."""
SLOPE_GAIN = 2.0
"""``edges`` reports the slope times this, so that it counts for as much as the sides do."""
STRIP_FEATURES = 12
_TRUST_IN_SLOPES = 3.0
"""The weight of the columns' own slopes against their positions, in heights squared."""
_END_COLUMNS = 2
"""Only this many columns at each end of a word can see that end."""
_LEFT, _TOP, _RIGHT, _BOTTOM, _SLOPE = range(5)


class Decoded(NamedTuple):
    """The candidate lines of one frame."""

    lines: np.ndarray
    words: np.ndarray
    chain: np.ndarray
    """The chain that each line was found on."""
    features: np.ndarray
    """(N, 12) float32 for validation: a line's logits, steadiness, shape and chain's evidence."""


def decode_strips(
    columns: np.ndarray, chains: np.ndarray, settings: LearnedGrouping, spaces: Network
) -> Decoded:
    """The lines and words among one frame's `COLUMN` records, which refer to these chains."""
    runs = split_runs(columns, float(settings.bridge))
    rows, features = possible_spaces(columns, runs)
    is_space = np.zeros(len(columns), bool)
    is_space[rows] = predict_on_host(spaces, features)[:, 0] > settings.gap
    spans, first_word = find_words(columns, runs, is_space, float(settings.word))

    lines, words = np.zeros(len(first_word) - 1, LINE), np.empty(len(spans), CHILD)
    _fit_lines(columns, chains, spans, first_word, float(settings.line_margin), lines, words)
    features = np.empty((len(lines), STRIP_FEATURES), np.float32)
    _summarise(columns, chains, spans, first_word, lines, features)
    return Decoded(lines, words, columns["chain"][spans[first_word[:-1], 0]], features)


@compiled
def find_words(
    columns: np.ndarray, runs: np.ndarray, is_space: np.ndarray, sure: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's first and end row, and the first word of each line and then their number.

    A word is an unbroken span of columns that are not spaces. By hysteresis a doubtful column may
    extend it, but one must score over ``sure``. A line is a run that has words.
    """
    spans, first_word = np.empty((len(columns), 2), np.int64), np.empty(len(runs), np.int64)
    words, lines = 0, 0
    for run in range(len(runs) - 1):
        first_word[lines], row = words, runs[run]
        while row < runs[run + 1]:
            start, peak = row, -np.inf
            while (
                row < runs[run + 1]
                and not is_space[row]
                and columns[row].position - columns[start].position == row - start
            ):
                peak, row = max(peak, columns[row].text), row + 1
            if peak > sure:
                spans[words, 0], spans[words, 1], words = start, row, words + 1
            row = max(row, start + 1)
        lines += words > first_word[lines]
    first_word[lines] = words
    return spans[:words], first_word[: lines + 1]


@jitable
def _middle(column: Any) -> float:
    """How far below the strip's middle the text's own is, in heights."""
    return (np.float64(column.edges[_TOP]) + column.edges[_BOTTOM]) / 2


@jitable
def _slope(columns: np.ndarray, spans: np.ndarray) -> float:
    """How a line's middle runs across its strip, by least squares from ``edges``."""
    count, u, v, uu, uv, seen = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for word in range(len(spans)):
        for row in range(spans[word, 0], spans[word, 1]):
            x, y = np.float64(columns[row].u), _middle(columns[row])
            count, u, v, uu, uv = count + 1, u + x, v + y, uu + x * x, uv + x * y
            seen += columns[row].edges[_SLOPE] / SLOPE_GAIN
    covariance, variance = uv - u * v / count, uu - u * u / count
    return (covariance + _TRUST_IN_SLOPES * seen) / (variance + _TRUST_IN_SLOPES * count)


@jitable
def _word_box(columns: np.ndarray, start: int, stop: int, slope: float) -> Box:
    """A word's box in heights, about its strip's centre and with the slope taken out."""
    left, top, right, bottom, weight = 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(start, stop):
        column = columns[row]
        top += column.weight * (column.edges[_TOP] - slope * column.u)
        bottom += column.weight * (column.edges[_BOTTOM] - slope * column.u)
        weight += column.weight
    ends = min(stop - start, _END_COLUMNS)
    for step in range(ends):
        first, last = columns[start + step], columns[stop - 1 - step]
        left += (np.float64(first.u) + first.edges[_LEFT]) / ends
        right += (np.float64(last.u) + last.edges[_RIGHT]) / ends
    top, bottom = top / weight, bottom / weight
    return Box(left, top, max(right, left + 0.1), max(bottom, top + 0.1))


@compiled
def _fit_lines(
    columns: np.ndarray, chains: np.ndarray, spans: np.ndarray, first_word: np.ndarray,
    margin: float, lines: np.ndarray, words: np.ndarray,
) -> None:  # fmt: skip
    for number in range(len(lines)):
        line, first, end = lines[number], first_word[number], first_word[number + 1]
        chain, slope = chains[columns[spans[first, 0]].chain], _slope(columns, spans[first:end])
        axis, whole = geometry.sloped(geometry.load(chain.rect), slope), geometry.empty_box()
        for word in range(first, end):
            box = geometry.scaled(
                _word_box(columns, spans[word, 0], spans[word, 1], slope), axis.height
            )
            words[word].parent, whole = number, geometry.union(whole, box)
            geometry.store(words[word].rect, geometry.from_local(axis, box))
        rect = geometry.from_local(axis, whole)
        geometry.store(line.rect, geometry.grown(rect, margin * rect.height, margin * rect.height))
        line.plane, line.polarity = chain.plane, chain.polarity


@compiled
def _summarise(
    columns: np.ndarray, chains: np.ndarray, spans: np.ndarray, first_word: np.ndarray,
    lines: np.ndarray, features: np.ndarray,
) -> None:  # fmt: skip
    """Give each line its evidence and orientation, and its features for validation."""
    for number in range(len(lines)):
        line, out, first = lines[number], features[number], first_word[number]
        count, peak, logits, weight, confidence = 0, -8.0, 0.0, 0.0, 0.0
        middle, squares, heights, forward, stacked = 0.0, 0.0, 0.0, 0.0, 0.0
        for word in range(first, first_word[number + 1]):
            for row in range(spans[word, 0], spans[word, 1]):
                column, logit = columns[row], clipped(columns[row].text, 8.0)
                count, peak, logits = count + 1, max(peak, logit), logits + logit
                weight += column.weight
                confidence += column.weight if logit == column.text else probability(logit)
                middle = middle + _middle(column)
                squares = squares + _middle(column) * _middle(column)
                heights += column.edges[_BOTTOM] - column.edges[_TOP]
                forward, stacked = forward + column.forward, stacked + column.stacked
        chain = chains[columns[spans[first, 0]].chain]
        rect, axis = geometry.load(line.rect), geometry.load(chain.rect)
        line.evidence = weight * axis.height * math.sqrt(axis.height)
        line.forward, line.stacked = forward / count, stacked / count
        length, height = max(rect.length, 1.0), max(rect.height, 1.0)
        chain_length = max(axis.length, height)
        out[0], out[1], out[2] = logits / count, confidence / count, peak
        out[3], out[4] = deviation(middle / count, squares / count), abs(middle / count)
        out[5], out[6] = heights / count, math.log(min(length / height, 20.0))
        out[7], out[8] = math.log(min(height, 200.0)), abs(rect.sin)
        out[9] = math.log(length / chain_length)
        out[10] = math.log(max(chain.evidence, 0.1) * height / chain_length)
        out[11] = chain.mean_confidence
