"""The characters of words that were found as wholes: the regions in them, joined where parts."""

from __future__ import annotations

from gpudetect import geometry
from gpudetect.classifiers import Classifier
from gpudetect.describe.context import around
from gpudetect.describe.regions import Regions
from gpudetect.fusion import fusable
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN
from gpudetect.group.text import Text
from gpudetect.relations import best_by, clusters, enclosing, keep, take
from gpudetect.table import Array, Table

_LEAST_HEIGHT = 22
"""Words are taken from the level where they are this high to twice that, so strokes are solid."""
_OUTLINE_POINTS = 32
_WIDEST_CHARACTER = 1.5


def parts_of(regions: Regions, text: Text) -> Table:
    """The regions inside the words, in their line's channel and polarity.

    Each has its ``word``, that word's rectangle as ``axis``, and its own ``box`` in those axes.
    """
    ops, xp, table, words = regions.ops, regions.xp, regions.table, text.words
    lines = take(text.lines.only("plane", "polarity", "rect"), words["line"], words.count)
    plane = regions.pyramid.plane_at(lines["plane"], lines["rect"][:, HEIGHT] / _LEAST_HEIGHT)

    # Words and regions are searched as one table, words first. A word pairs with its own plane.
    rect = xp.concatenate([words["rect"], table["rect"]])
    view = xp.concatenate([plane * 4 + lines["polarity"], table["plane"] * 4 + table["polarity"]])
    row = xp.arange(len(view))
    size = 4 * len(regions.pyramid.planes.planes)
    has_words = ops.reduce(
        "sum", xp.ones_like(plane)[:, None], view[: len(plane)], words.count, size
    )
    real = (row < words.count) | (row >= words.capacity) & (row < words.capacity + table.count)
    both = Table({"row": row, "rect": rect, "view": view}, table.count + words.capacity)
    both = keep(ops, both, real & (has_words[view, 0] > 0), "words and regions")
    boxes = geometry.bounds(xp, both["rect"])
    pairs = ops.neighbours(boxes, both["view"], both.count, "regions near words")
    word, region = both["row"][pairs["a"]], both["row"][pairs["b"]] - words.capacity
    mixed = (word < words.capacity) & (region >= 0)
    pairs = Table({"word": word * mixed, "region": region * mixed}, pairs.count)
    pairs = keep(ops, pairs, mixed, "regions on words")

    axis = words["rect"][pairs["word"]]
    parts = take(table, pairs["region"], pairs.count).assign(word=pairs["word"], axis=axis)
    box = _tight_boxes(regions.of(parts), axis)
    half, slack = axis[:, LENGTH:COS] / 2, axis[:, HEIGHT, None] * 0.4
    middle = xp.abs(box[:, :2] + box[:, 2:]) / 2
    inside = (middle < half) & (box[:, :2] > -half - slack) & (box[:, 2:] < half + slack)
    inside = inside[:, 0] & inside[:, 1]
    # Where words overlap, a region goes to the one whose middle it is nearest.
    rank = xp.where(inside, 2 - middle[:, 1] / xp.maximum(half[:, 1], 1), 0)
    best = best_by(ops, rank, pairs["region"], pairs.count, table.capacity)[pairs["region"]]
    return keep(ops, parts.assign(box=box), inside & (best == xp.arange(len(best))), "parts")


def join(parts: Regions, classifier: Classifier) -> tuple[Array, Table]:
    """Each part's character, and the characters with their ``word`` and ``rect``."""
    ops, xp, table = parts.ops, parts.xp, parts.table
    pairs, features = candidates(parts)
    owner, letters = clusters(ops, table, pairs, classifier(ops, features) > 0, "characters")
    box = enclosing(ops, table["box"], owner, table.count, letters.capacity)
    rect = geometry.within(xp, table["axis"][letters["first"]], box)
    return owner, Table({"word": table["word"][letters["first"]], "rect": rect}, letters.count)


def candidates(parts: Regions) -> tuple[Table, Array]:
    """Pairs of parts that together are narrow enough to be one character, and their features."""
    ops, xp, table = parts.ops, parts.xp, parts.table
    box = table["box"] / xp.maximum(table["axis"][:, HEIGHT, None], 1)
    start, stop = xp.floor((box[:, 0] - 0.15) * 64), xp.ceil((box[:, 2] + 0.15) * 64)
    spans = xp.stack([start, xp.zeros_like(start), stop, xp.ones_like(start)], axis=1)
    pairs = ops.neighbours(spans.astype(xp.int64), table["word"], table.count, "neighbouring parts")
    middle = box[:, 0] + box[:, 2]
    swap = middle[pairs["a"]] > middle[pairs["b"]]
    a, b = xp.where(swap, pairs["b"], pairs["a"]), xp.where(swap, pairs["a"], pairs["b"])
    width = xp.maximum(box[a, 2], box[b, 2]) - xp.minimum(box[a, 0], box[b, 0])
    pairs = keep(ops, Table({"a": a, "b": b}, pairs.count), width < _WIDEST_CHARACTER, "part pairs")

    left, right = box[pairs["a"]], box[pairs["b"]]
    joint = (left[:, 2] + right[:, 0]) / 2
    owners = take(table.only("plane", "polarity", "axis"), pairs["a"], pairs.count)
    half = xp.full_like(joint, 0.5)
    square = xp.stack([joint - half, -half, joint + half, half], axis=1)
    square = geometry.within(xp, owners["axis"], square * owners["axis"][:, HEIGHT, None])
    seen = around(parts.of(owners), square, 4, 10, 3.5)
    origin = xp.stack([joint, 0 * joint, joint, 0 * joint], axis=1)
    return pairs, xp.concatenate([left - origin, right - origin, seen], axis=1)


@fusable
def _tight_boxes(parts: Regions, axis: Array) -> Array:
    """(N, 4) the boxes of the regions' outlines, in the axes of the given rectangles."""
    xp, table = parts.xp, parts.table
    scale = table["scale"].astype(xp.float32)[:, None]
    outline = parts.outline(_OUTLINE_POINTS)[0]
    corner = table["rect"][:, :2] - table["rect"][:, LENGTH:COS] / 2 - axis[:, :2]
    x, y = (corner[:, i, None] + (outline[:, :, i] + 0.5) * scale for i in (0, 1))
    cos, sin = axis[:, COS, None], axis[:, SIN, None]
    places = xp.stack([x * cos + y * sin, y * cos - x * sin], axis=1)
    return xp.concatenate([places.min(axis=2) - scale / 2, places.max(axis=2) + scale / 2], axis=1)
