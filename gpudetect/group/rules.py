"""Grouping by height similarity, alignment and vicinity (Fabrizio, section 4.3)."""

from __future__ import annotations

from gpudetect import geometry
from gpudetect.backend.protocol import Primitives
from gpudetect.describe.regions import Regions
from gpudetect.filters import near
from gpudetect.group.text import Text
from gpudetect.relations import aggregate, clusters, enclosing, keep, mean_by, take
from gpudetect.settings import Rules
from gpudetect.table import Array, Table


def group_by_rules(regions: Regions, rules: Rules) -> Text:
    """Link the letters of each plane and polarity into level lines, and cut those into words."""
    ops, xp, letters = regions.ops, regions.xp, regions.table
    height = letters["y1"] - letters["y0"]
    reach = xp.ceil(height * (rules.vicinity / 2)).astype(xp.int64) + 1
    pairs = near(ops, letters, reach, (height + 3) // 4, "letter pairs")
    a, b = pairs["a"], pairs["b"]
    x0, x1, centre = letters["x0"], letters["x1"], regions.centroid[1]
    smaller = xp.minimum(height[a], height[b])
    gap = xp.maximum(x0[a], x0[b]) - xp.minimum(x1[a], x1[b])
    linked = (
        (xp.abs(height[a] - height[b]) < rules.similarity * smaller)
        & (xp.abs(centre[a] - centre[b]) < rules.alignment * smaller)
        & (gap < rules.vicinity * smaller)
    )
    line, lines = clusters(ops, letters, pairs, linked, "lines", rules.min_letters)

    # Each letter's gap to the next one on its right.
    left = xp.where(linked, xp.where(x0[a] <= x0[b], a, b), -1)
    next_gap = aggregate(ops, "min", xp.maximum(gap, 0), left, pairs.count, letters.capacity)
    has_next = xp.where(next_gap <= rules.vicinity * height, line, -1)
    means = mean_by(
        ops, xp.stack([next_gap, height], axis=1), has_next, letters.count, lines.capacity
    )
    widest = rules.gap_per_mean_gap * means[:, 0] + rules.gap_per_height * means[:, 1]
    widest = xp.concatenate([widest, xp.zeros(1, xp.float32)])  # for the letters of no line, -1
    word, words = clusters(ops, letters, pairs, linked & (gap <= widest[line[a]]), "words")

    margin = rules.margin
    evidence = (
        xp.clip(letters["score"] + 1, 0.1, 2) * xp.minimum(x1 - x0, height) * letters["scale"]
    )
    lines = take(letters.only("frame", "plane", "polarity"), lines["first"], lines.count).assign(
        rect=_enclose(ops, letters, line, lines.capacity, margin),
        evidence=aggregate(ops, "sum", evidence, line, letters.count, lines.capacity),
    )
    word_line = line[words["first"]]
    words = Table(
        {"line": word_line, "rect": _enclose(ops, letters, word, words.capacity, margin)},
        words.count,
    )
    word = (xp.cumsum(word_line >= 0) - 1)[word]
    return Text(
        lines,
        keep(ops, words, word_line >= 0, "grouped words"),
        keep(ops, letters.assign(line=line, word=word), line >= 0, "grouped letters"),
    )


def _enclose(ops: Primitives, letters: Table, group: Array, size: int, margin: float) -> Array:
    """The upright rectangle round each group's letters, with a margin in heights."""
    xp = ops.xp
    centre, half = letters["rect"][:, :2], letters["rect"][:, geometry.LENGTH : geometry.COS] / 2
    boxes = xp.concatenate([centre - half, centre + half], axis=1)
    rect = geometry.upright(xp, enclosing(ops, boxes, group, letters.count, size))
    border = margin * rect[:, geometry.HEIGHT]
    return geometry.grown(xp, rect, border, border)
