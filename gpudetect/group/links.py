"""Learned links between regions, and the straight chains that they form, at any angle."""

from __future__ import annotations

from collections.abc import Mapping

from gpudetect import geometry, pose
from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import Classifier, probability
from gpudetect.describe.regions import Regions
from gpudetect.fusion import fusable
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN, X, Y
from gpudetect.group import views
from gpudetect.group.traits import looks_of, traits_of
from gpudetect.relations import aggregate, clusters, keep
from gpudetect.settings import Learned
from gpudetect.table import Array, Table

_STRICTER = 2.0, 4.0
_WIDEST_BREAK, _OUT_OF_LINE = 6.0, 0.3
_TRUST_IN_POSES = 1.0
"""The weight of the poses' own directions against their positions, in heights squared."""


def link(regions: Regions, settings: Learned, classifiers: Mapping[str, Classifier]) -> Table:
    """Chains of linked regions, across levels and channels: a ``rect`` and a ``plane`` to read."""
    regions = described(regions)
    ops, table = regions.ops, regions.table
    rect, weight = table["segment"], probability(ops, table["score"])
    pairs, features = candidates(regions, settings.reach)
    odds = classifiers["links"](ops, features)
    linked = odds > settings.link
    # One wrong link is enough to join two lines, so a chain that is not straight loses its weakest.
    for stricter in (*_STRICTER, None):
        chain, chains = clusters(ops, table, pairs, linked, f"chains {stricter}")
        chains = _axes(ops, rect, weight, table.count, chain, chains)
        if stricter:
            straight = chains["scatter"] < settings.scatter
            linked &= straight[chain[pairs["a"]]] | (odds > settings.link + stricter)
        if stricter == _STRICTER[-1]:
            unseen = views.unseen(regions, chain, views.viewed(regions, weight, chain, chains))
            linked &= unseen[pairs["a"]] == unseen[pairs["b"]]

    chains = _stretched(ops, rect, table.count, chain, chains)
    # Letters that were missed leave a line in pieces, which show their direction far better now.
    abutting, in_line = _continuations(regions, views.viewed(regions, weight, chain, chains))
    whole, wholes = clusters(ops, chains, abutting, in_line, "whole chains")
    chain, wholes = whole[chain], wholes.assign(first=chains["first"][wholes["first"]])
    chains = _axes(ops, rect, weight, table.count, chain, wholes)
    chains = _stretched(ops, rect, table.count, chain, chains)

    traits = traits_of(regions, classifiers["letters"], weight, chain, chains)
    chains = views.viewed(regions, weight, chain, chains).without("votes").assign(traits=traits)
    return keep(ops, chains, chains["evidence"] >= settings.evidence, "strong chains")


def described(regions: Regions) -> Regions:
    """The regions with their ``looks``, and as ``segment`` their poses at their own lengths."""
    rect = regions.xp.array(regions.table["pose"])
    rect[:, LENGTH] = 2 * regions.reach(rect[:, COS], rect[:, SIN])
    return regions.of(regions.table.assign(segment=rect, looks=looks_of(regions)))


def candidates(regions: Regions, reach: float) -> tuple[Table, Array]:
    """`described` pairs that might be of one line, the surer as ``a``, and (P, 16) features."""
    ops, xp, table = regions.ops, regions.xp, regions.table
    rect, score = table["segment"], table["score"]
    searched = geometry.grown(xp, rect, rect[:, HEIGHT] * reach / 2, -rect[:, HEIGHT] / 5)
    pairs = ops.neighbours(geometry.bounds(xp, searched), table["frame"], table.count, "links")
    swap = score[pairs["a"]] < score[pairs["b"]]
    a, b = xp.where(swap, pairs["b"], pairs["a"]), xp.where(swap, pairs["a"], pairs["b"])

    looks, one, other = table["looks"], rect[a], rect[b]
    unit = xp.maximum(xp.sqrt(one[:, HEIGHT] * other[:, HEIGHT]), 1)
    (u, v), (_, v_back) = geometry.offsets(other, one), geometry.offsets(one, other)
    cos = one[:, COS] * other[:, COS] + one[:, SIN] * other[:, SIN]
    channel = regions.pyramid.facts["channel"][table["plane"]]
    columns = [
        xp.abs(u) / unit,
        xp.abs(v) / unit,
        xp.abs(v_back) / unit,
        xp.abs(v - xp.sign(cos) * v_back) / unit,
        (xp.abs(u) - (one[:, LENGTH] + other[:, LENGTH]) / 2) / unit,
        xp.sqrt(xp.maximum(1 - cos * cos, 0)),
        xp.abs(one[:, SIN]),
        xp.abs(other[:, SIN]),
        xp.abs(one[:, Y] - other[:, Y]) / unit,
        xp.clip(score[a], -6, 6),
        xp.clip(score[b], -6, 6),
        (channel[a] == channel[b]).astype(xp.float32),
        (table["polarity"][a] == table["polarity"][b]).astype(xp.float32),
    ]
    features = xp.concatenate([xp.stack(columns, axis=1), looks[a] - looks[b]], axis=1)
    return Table({"a": a, "b": b}, pairs.count), features


@fusable
def _axes(
    ops: Primitives, rect: Array, weight: Array, count: Array, chain: Array, chains: Table
) -> Table:
    """The line through each chain's weighted poses, and their ``scatter`` about it in heights."""
    xp, origin = ops.xp, rect[chains["first"]]
    unit = xp.maximum(origin[:, HEIGHT], 1)
    x, y = ((rect[:, axis] - origin[chain, axis]) / unit[chain] for axis in (X, Y))
    size = rect[:, HEIGHT] / unit[chain]
    trust, cos, sin = _TRUST_IN_POSES * size * size, rect[:, COS], rect[:, SIN]
    moments = [xp.ones_like(x), x, y, size, x * x - y * y + trust * (cos * cos - sin * sin)]
    moments += [x * y + trust * cos * sin, weight]
    weighted = xp.stack(moments, axis=1) * weight[:, None]
    sums = aggregate(ops, "sum", weighted, chain, count, chains.capacity)
    total = xp.maximum(sums[:, 0], 1e-3)
    _, x, y, size, stretch, shear, sureness = (sums / total[:, None]).T
    angle = xp.arctan2(2 * (shear - x * y), stretch - x * x + y * y) / 2
    height = xp.maximum(size * unit, 1)
    centre = origin[:, X] + x * unit, origin[:, Y] + y * unit
    axis = geometry.rectangles(xp, *centre, height, height, *pose.direction(xp, angle))

    own = axis[chain]
    off = geometry.offsets(rect, own)[1] ** 2 + ((rect[:, HEIGHT] - own[:, HEIGHT]) / 2) ** 2
    off = aggregate(ops, "sum", weight * off / own[:, HEIGHT] ** 2, chain, count, chains.capacity)
    return chains.assign(rect=axis, evidence=total, sureness=sureness, scatter=xp.sqrt(off / total))


@fusable
def _stretched(ops: Primitives, rect: Array, count: Array, chain: Array, chains: Table) -> Table:
    """The chains' rectangles drawn out to their outermost regions."""
    xp, axis = ops.xp, chains["rect"]
    along = geometry.offsets(rect, axis[chain])[0]
    ends = xp.stack([rect[:, LENGTH] / 2 - along, rect[:, LENGTH] / 2 + along], axis=1)
    ends = xp.maximum(aggregate(ops, "max", ends, chain, count, chains.capacity), 0)
    box = xp.stack([-ends[:, 0], -axis[:, HEIGHT] / 2, ends[:, 1], axis[:, HEIGHT] / 2], axis=1)
    return chains.assign(rect=geometry.within(xp, axis, box))


def _continuations(regions: Regions, chains: Table) -> tuple[Table, Array]:
    """Neighbouring chains, and which of them carry on one line from each other."""
    ops, xp, rect = regions.ops, regions.xp, chains["rect"]
    searched = geometry.grown(xp, rect, rect[:, HEIGHT] * _WIDEST_BREAK / 2, -rect[:, HEIGHT] / 4)
    pairs = ops.neighbours(geometry.bounds(xp, searched), chains["frame"], chains.count, "breaks")
    a, b = rect[pairs["a"]], rect[pairs["b"]]
    swap = (a[:, LENGTH] < b[:, LENGTH])[:, None]
    longer, shorter = xp.where(swap, b, a), xp.where(swap, a, b)
    box = geometry.extents(xp, shorter, longer) / longer[:, HEIGHT, None]
    gap = xp.maximum(box[:, 0], -box[:, 2]) - longer[:, LENGTH] / (2 * longer[:, HEIGHT])
    level = xp.maximum(xp.abs(box[:, 1] + 0.5), xp.abs(box[:, 3] - 0.5)) < _OUT_OF_LINE
    sure = xp.minimum(chains["evidence"][pairs["a"]], chains["evidence"][pairs["b"]]) > 2
    alike = views.shared(regions, chains, pairs)
    return pairs, level & sure & alike & (gap < _WIDEST_BREAK)
