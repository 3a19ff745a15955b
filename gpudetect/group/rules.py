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
    """Link the letters of each plane and polarity into lines, and cut those into words."""
    ops, xp, letters = regions.ops, regions.xp, regions.table
    width, height = regions.size
    reach = xp.ceil(height * (rules.vicinity / 2)).astype(xp.int64) + 1
    pairs = near(ops, letters, reach, reach if rules.columns else (height + 3) // 4, "letter pairs")
    a, b = pairs["a"], pairs["b"]
    linked, gap, first = _three_rules(regions, pairs, rules, "x")
    line, lines = clusters(ops, letters, pairs, linked, "lines", rules.min_letters)
    stacked = (line < 0) & rules.columns
    if rules.columns:
        downward = zip(_three_rules(regions, pairs, rules, "y"), (linked, gap, first), strict=True)
        linked, gap, first = (xp.where(stacked[a] & stacked[b], *both) for both in downward)
        line, lines = clusters(ops, letters, pairs, linked, "lines and columns", rules.min_letters)

    first = xp.where(linked, first, -1)
    next_gap = aggregate(ops, "min", xp.maximum(gap, 0), first, pairs.count, letters.capacity)
    has_next = xp.where(next_gap <= rules.vicinity * height, line, -1)
    spacing = xp.stack([next_gap, height], axis=1)
    means = mean_by(ops, spacing, has_next, letters.count, lines.capacity)
    widest = rules.gap_per_mean_gap * means[:, 0] + rules.gap_per_height * means[:, 1]
    widest = xp.concatenate([widest, xp.zeros(1, xp.float32)])  # for the letters of no line, -1
    word, words = clusters(ops, letters, pairs, linked & (gap <= widest[line[a]]), "words")

    def enclose(group: Array, groups: Table) -> Array:
        return _enclose(ops, letters, group, stacked[groups["first"]], rules.margin)

    evidence = xp.clip(letters["score"] + 1, 0.1, 2) * xp.minimum(width, height) * letters["scale"]
    lines = take(letters.only("frame", "plane", "polarity"), lines["first"], lines.count).assign(
        rect=enclose(line, lines),
        evidence=aggregate(ops, "sum", evidence, line, letters.count, lines.capacity),
    )
    word_line = line[words["first"]]
    words = Table({"line": word_line, "rect": enclose(word, words)}, words.count)
    word = (xp.cumsum(word_line >= 0) - 1)[word]
    return Text(
        lines,
        keep(ops, words, word_line >= 0, "grouped words"),
        keep(ops, letters.assign(line=line, word=word), line >= 0, "grouped letters"),
    )


def _three_rules(regions: Regions, pairs: Table, rules: Rules, axis: str) -> tuple[Array, ...]:
    """Which pairs are linked along this axis, the gaps between them, and the first of each."""
    xp, a, b, height = regions.xp, pairs["a"], pairs["b"], regions.size[1]
    start, stop = regions.table[f"{axis}0"], regions.table[f"{axis}1"]
    across = regions.centroid[axis == "x"]
    smaller = xp.minimum(height[a], height[b])
    gap = xp.maximum(start[a], start[b]) - xp.minimum(stop[a], stop[b])
    linked = (
        (xp.abs(height[a] - height[b]) < rules.similarity * smaller)
        & (xp.abs(across[a] - across[b]) < rules.alignment * smaller)
        & (gap < rules.vicinity * smaller)
    )
    return linked, gap, xp.where(start[a] <= start[b], a, b)


def _enclose(ops: Primitives, letters: Table, group: Array, stacked: Array, margin: float) -> Array:
    """The rectangle round each group's letters, pointing down if they are ``stacked``."""
    xp = ops.xp
    centre, half = letters["rect"][:, :2], letters["rect"][:, geometry.LENGTH : geometry.COS] / 2
    boxes = xp.concatenate([centre - half, centre + half], axis=1)
    rect = geometry.upright(xp, enclosing(ops, boxes, group, letters.count, len(stacked)))
    x, y, width, height, one, zero = rect.T
    rect = xp.where(stacked[:, None], geometry.rectangles(xp, x, y, height, width, zero, one), rect)
    border = margin * rect[:, geometry.HEIGHT]
    return geometry.grown(xp, rect, border, border)
