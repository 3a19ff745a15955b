"""Reading strips: where the text is, where its words end, and how high each is.

Four small models look at the window round a column. ``text`` says whether it is in a line, ``gaps``
whether it may be between two words, ``edges`` how far its word's four sides are and how it slopes,
and ``bearing`` which way its letters face.
"""

from __future__ import annotations

from collections.abc import Mapping

from gpudetect import geometry
from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import Classifier, probability
from gpudetect.geometry import HEIGHT, LENGTH, SIN
from gpudetect.group import spaces
from gpudetect.group.strips import COLUMNS_A_HEIGHT, Strips, darkest_of
from gpudetect.group.text import Text
from gpudetect.relations import aggregate, enclosing, keep, mean_by, previous, stretches, take
from gpudetect.settings import Learned
from gpudetect.table import Array, Table

SIGHT = 0.75
"""The farthest, in heights, that ``edges`` reports a word's end to be."""
_MEASURES = "gaps", "edges", "bearing"
_COLUMNS_AT_ONCE = 384
SLOPE_GAIN = 2.0
"""``edges`` reports the slope times this, so that it counts for as much as the sides do."""
_TRUST_IN_SLOPES = 3.0
"""The weight of the columns' own slopes against their positions, in heights squared."""


def text_columns(strips: Strips, settings: Learned, classifiers: Mapping[str, Classifier]) -> Table:
    """The columns that may be text, with what their windows tell, and their unbroken ``run``."""
    ops, xp, columns = strips.ops, strips.ops.xp, strips.columns
    found = strips.scan(classifiers["text.scanner"])

    def judged(table: Table) -> Table:
        return table.assign(odds=classifiers["text"](ops, strips.scanned_windows(found, table)))

    def measured(table: Table) -> Table:
        windows = strips.windows(table)
        told = {name: classifiers[name](ops, windows) for name in _MEASURES}
        return table.assign(**told, blanks=spaces.blanks(xp, darkest_of(windows)))

    odds = _smoothed(ops, columns, ops.in_parts(judged, columns, _COLUMNS_AT_ONCE)["odds"])
    columns = keep(ops, columns.assign(odds=odds), odds > settings.text, "text columns")
    skipped = columns["cell"] - previous(ops, columns["cell"]) - 1
    breaks = xp.cumsum(skipped > settings.bridge * COLUMNS_A_HEIGHT)
    return ops.in_parts(measured, columns.assign(run=breaks + columns["chain"]), _COLUMNS_AT_ONCE)


def read(strips: Strips, settings: Learned, classifiers: Mapping[str, Classifier]) -> Text:
    """The lines and words along the strips."""
    ops, xp = strips.ops, strips.ops.xp
    columns = text_columns(strips, settings, classifiers)
    possible, features = spaces.candidates(ops, columns)
    space = possible & (classifiers["spaces"](ops, features) > settings.gap)
    columns = keep(ops, columns.without("blanks", "gaps"), ~space, "word columns")

    # Hysteresis: a doubtful column may extend a word, but it takes a sure one to make a word.
    word, words = _words(ops, columns, "possible words")
    peak = aggregate(ops, "max", columns["odds"], word, columns.count, words.capacity)
    columns = keep(ops, columns, peak[word] > settings.word, "sure columns")
    word, words = _words(ops, columns, "words")
    run = columns["run"]
    line, lines = stretches(ops, columns, run != previous(ops, run), "lines")
    chains = take(strips.chains, columns["chain"][lines["first"]], lines.count)
    word_line = line[words["first"]]

    slope = _slope(ops, columns, line, lines.capacity)
    boxes = _word_boxes(ops, columns, word, words.capacity, slope[line])
    axis = geometry.sloped(xp, chains["rect"], slope)
    boxes *= axis[word_line, HEIGHT, None]
    rect = geometry.within(xp, axis, enclosing(ops, boxes, word_line, words.count, lines.capacity))
    margin = settings.line_margin * rect[:, HEIGHT]
    rect = geometry.grown(xp, rect, margin, margin)
    weight = probability(ops, columns["odds"])
    covered = aggregate(ops, "sum", weight, line, columns.count, lines.capacity)
    lines = chains.only("frame", "plane", "polarity", "traits").assign(
        rect=rect,
        evidence=covered * axis[:, HEIGHT] ** 1.5,
        bearing=mean_by(ops, columns["bearing"], line, columns.count, lines.capacity),
        summary=summary(strips, columns, line, chains, rect),
    )
    rect = geometry.within(xp, axis[word_line], boxes)
    return Text(lines, Table({"line": word_line, "rect": rect}, words.count))


def summary(strips: Strips, columns: Table, line: Array, chains: Table, rect: Array) -> Array:
    """(N, 12): each line's column scores, steadiness, shape, and its chain's evidence."""
    ops, xp, size = strips.ops, strips.ops.xp, chains.capacity
    odds, edges = xp.clip(columns["odds"], -8, 8), columns["edges"]
    middle = (edges[:, 1] + edges[:, 3]) / 2
    values = [odds, probability(ops, odds), middle, middle * middle, edges[:, 3] - edges[:, 1]]
    means = mean_by(ops, xp.stack(values, axis=1), line, columns.count, size)
    peak = xp.maximum(aggregate(ops, "max", odds, line, columns.count, size), -8)
    length, height = xp.maximum(rect[:, LENGTH], 1), xp.maximum(rect[:, HEIGHT], 1)
    whole = xp.maximum(chains["rect"][:, LENGTH], height)
    parts = [
        means[:, 0],
        means[:, 1],
        peak,
        xp.sqrt(xp.maximum(means[:, 3] - means[:, 2] * means[:, 2], 0)),
        xp.abs(means[:, 2]),
        means[:, 4],
        xp.log(xp.minimum(length / height, 20)),
        xp.log(xp.minimum(height, 200)),
        xp.abs(rect[:, SIN]),
        xp.log(length / whole),
        xp.log(xp.maximum(chains["evidence"], 0.1) * height / whole),
        chains["sureness"],
    ]
    return xp.stack(parts, axis=1)


def _words(ops: Primitives, columns: Table, name: str) -> tuple[Array, Table]:
    return stretches(ops, columns, columns["cell"] != previous(ops, columns["cell"]) + 1, name)


def _smoothed(ops: Primitives, columns: Table, odds: Array) -> Array:
    """A (1, 2, 1) filter along each strip."""
    xp, cell = ops.xp, columns["cell"]
    steps = xp.where(cell[1:] == cell[:-1] + 1, odds[1:] - odds[:-1], 0) / 4
    smooth = xp.array(odds)
    smooth[:-1] += steps
    smooth[1:] -= steps
    return smooth


def _slope(ops: Primitives, columns: Table, line: Array, size: int) -> Array:
    """How each line's middle runs across its strip, by least squares from ``edges``."""
    u, v = columns["u"], (columns["edges"][:, 1] + columns["edges"][:, 3]) / 2
    u = u - mean_by(ops, u[:, None], line, columns.count, size)[line, 0]
    seen = columns["edges"][:, 4] / SLOPE_GAIN
    values = ops.xp.stack([u * v + _TRUST_IN_SLOPES * seen, u * u], axis=1)
    means = mean_by(ops, values, line, columns.count, size)
    return means[:, 0] / (means[:, 1] + _TRUST_IN_SLOPES)


def _word_boxes(ops: Primitives, columns: Table, word: Array, size: int, slope: Array) -> Array:
    """(size, 4) boxes in heights, about the strip's centre and with its slope taken out."""
    xp, u, edges = ops.xp, columns["u"], columns["edges"]
    ends = aggregate(ops, "max", xp.stack([-u, u], axis=1), word, columns.count, size)
    ends = xp.clip(ends, -1e5, 1e5)[word]
    # Only the two columns at each end of a word can see that end.
    near, weight = 1.5 / COLUMNS_A_HEIGHT, probability(ops, columns["odds"])
    weights = xp.stack([u + ends[:, 0] < near, weight, ends[:, 1] - u < near, weight], axis=1)
    weights = weights.astype(xp.float32)
    sides = edges[:, :4] + xp.stack([u, -slope * u, u, -slope * u], axis=1)
    sums = aggregate(
        ops, "sum", xp.concatenate([sides * weights, weights], axis=1), word, columns.count, size
    )
    boxes = sums[:, :4] / xp.maximum(sums[:, 4:], 1e-3)
    return xp.concatenate([boxes[:, :2], xp.maximum(boxes[:, 2:], boxes[:, :2] + 0.1)], axis=1)
