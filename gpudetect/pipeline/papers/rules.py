"""Grouping by height similarity, alignment and vicinity (Fabrizio, section 4.3)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.model.settings import RuleGrouping
from gpudetect.pipeline import geometry
from gpudetect.pipeline.filters import nearby_pairs
from gpudetect.pipeline.geometry import Box, Rect
from gpudetect.pipeline.graphs import connected_components
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import centroid
from gpudetect.pipeline.text import CHILD, LINE


class Groups(NamedTuple):
    """Candidate lines with their words, and the regions that are their letters."""

    lines: np.ndarray
    words: np.ndarray
    letters: np.ndarray
    """`CHILD` records of the words."""
    ids: np.ndarray
    scores: np.ndarray
    """Each letter's region, and its classifier's decision value."""

    @property
    def line(self) -> np.ndarray:
        """Each letter's line."""
        return self.words["parent"][self.letters["parent"]]


def group_by_rules(shapes: Shapes, scores: np.ndarray, rules: RuleGrouping) -> Groups:
    """Link the letters of each plane and polarity into lines, and cut those into words."""
    (width, height), count = shapes.size, len(scores)
    reach = np.ceil(height * (rules.vicinity / 2)).astype(np.int64) + 1
    pairs = nearby_pairs(shapes.table, reach, reach if rules.columns else (height + 3) // 4)
    a, b = pairs.T
    linked, gap, first = _three_rules(shapes, a, b, rules, "x")
    line = _lines_of(count, pairs, linked, rules.min_letters)
    stacked = (line < 0) & rules.columns
    if rules.columns:
        downward = zip(_three_rules(shapes, a, b, rules, "y"), (linked, gap, first), strict=True)
        linked, gap, first = (np.where(stacked[a] & stacked[b], *both) for both in downward)
        line = _lines_of(count, pairs, linked, rules.min_letters)
    linked &= line[a] >= 0

    # A gap ends a word when it is wide against its line's mean gap and height.
    next_gap = np.full(count, np.inf)
    np.minimum.at(next_gap, first[linked], np.maximum(gap[linked], 0).astype(float))
    has_next, lines = next_gap <= rules.vicinity * height, line.max(initial=-1) + 1
    widest = rules.gap_per_mean_gap * mean_by(next_gap[has_next], line[has_next], lines)
    widest += rules.gap_per_height * mean_by(height[has_next], line[has_next], lines)
    linked[linked] = gap[linked] <= widest[line[a[linked]]]
    word, _ = connected_components(count, pairs, linked)

    grouped = line >= 0
    line, word = line[grouped], np.unique(word[grouped], return_inverse=True)[1]
    cutouts, stacked = shapes.regions.cutouts(shapes.ids[grouped]), stacked[grouped]
    found = Groups(
        np.zeros(lines, LINE),
        np.zeros(word.max(initial=-1) + 1, CHILD),
        np.zeros(len(word), CHILD),
        shapes.ids[grouped],
        scores[grouped],
    )
    found.letters["parent"], found.letters["rect"] = word, cutouts["rect"]
    found.words["parent"][word] = line
    found.lines["plane"][line] = cutouts["plane"]
    found.lines["polarity"][line] = cutouts["polarity"]
    for records, group in ((found.words, word), (found.lines, line)):
        records["rect"] = _enclose(cutouts["rect"], group, len(records), stacked, rules.margin)
    evidence = np.clip(scores + 1, 0.1, 2) * np.minimum(width, height) * shapes.scale
    found.lines["evidence"] = np.bincount(line, evidence[grouped], lines)
    found.lines["stacked"] = 1  # Nothing here can tell that a steep line lies sideways.
    return found


def mean_by(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """The mean of each group's values, or 0 if it has none."""
    return np.bincount(group, values, groups) / np.maximum(np.bincount(group, minlength=groups), 1)


def _lines_of(letters: int, pairs: np.ndarray, linked: np.ndarray, least: int) -> np.ndarray:
    """Each letter's line, or -1 if it is linked to too few others."""
    component, count = connected_components(letters, pairs, linked)
    large = np.bincount(component, minlength=count) >= least
    return (large.cumsum() * large - 1)[component]


def _three_rules(
    shapes: Shapes, a: np.ndarray, b: np.ndarray, rules: RuleGrouping, axis: str
) -> tuple[np.ndarray, ...]:
    """Which pairs are linked along this axis, the gaps between them, and the first of each."""
    height, start, stop = shapes.size[1], shapes.table[f"{axis}0"], shapes.table[f"{axis}1"]
    across = centroid(shapes.table)[axis == "x"]
    smaller = np.minimum(height[a], height[b])
    gap = np.maximum(start[a], start[b]) - np.minimum(stop[a], stop[b])
    linked = (
        (np.abs(height[a] - height[b]) < rules.similarity * smaller)
        & (np.abs(across[a] - across[b]) < rules.alignment * smaller)
        & (gap < rules.vicinity * smaller)
    )
    return linked, gap, np.where(start[a] <= start[b], a, b)


def _enclose(
    rects: np.ndarray, group: np.ndarray, groups: int, stacked: np.ndarray, margin: float
) -> np.ndarray:
    """The rectangle round each group's letters, pointing down if they are ``stacked``."""
    signs = np.array([-1, -1, 1, 1], np.float32)
    outward = np.full((groups, 4), -np.inf, np.float32)
    np.maximum.at(
        outward, group, geometry.rows_of(geometry.bounds(geometry.columns_of(rects))) * signs
    )
    x, y, width, height, *_ = geometry.upright(Box(*(outward * signs).T))
    down = np.bincount(group, stacked, groups) > 0
    rect = Rect(x, y, np.where(down, height, width), np.where(down, width, height), ~down, down)
    return geometry.rows_of(geometry.grown(rect, margin * rect.height, margin * rect.height))
