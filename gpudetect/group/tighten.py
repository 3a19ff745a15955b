"""The last correction of each word's box, from the ink that was found in it."""

from __future__ import annotations

from typing import Any

from gpudetect import geometry
from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import Classifier
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN
from gpudetect.relations import aggregate, enclosing, mean_by
from gpudetect.table import Array, Table


def tighten(
    ops: Primitives, words: Table, parts: Table, classifier: Classifier, margin: float
) -> Table:
    """The words with their sides and direction corrected, and a margin in heights added."""
    xp, rect = ops.xp, words["rect"]
    change = xp.clip(classifier(ops, features(ops, words, parts)), -0.4, 0.4)
    half, height = rect[:, LENGTH:COS] / 2, rect[:, HEIGHT, None]
    low = -half + (change[:, :2] - margin) * height
    high = xp.maximum(half + (change[:, 2:4] + margin) * height, low + 1)
    moved = geometry.within(xp, rect, xp.concatenate([low, high], axis=1))
    return words.assign(rect=geometry.sloped(xp, moved, change[:, 4] / _leverage(xp, rect)))


def trimmed(ops: Primitives, lines: Table, words: Table, margin: float) -> Table:
    """The lines made to end where their corrected words do, with a margin in heights."""
    xp, axis, line = ops.xp, lines["rect"], words["line"]
    boxes = geometry.extents(xp, words["rect"], axis[line])
    box, height = enclosing(ops, boxes, line, words.count, lines.capacity), axis[:, HEIGHT]
    sides = box[:, 0] - margin * height, -height / 2, box[:, 2] + margin * height, height / 2
    return lines.assign(rect=geometry.within(xp, axis, xp.stack(sides, axis=1)))


def change_to(xp: Any, rect: Array, true: Array) -> Array:
    """(N, 5) what `tighten` should be told: four sides' moves, and the rise of one end."""
    half, (u, v) = (true[:, LENGTH:COS] - rect[:, LENGTH:COS]) / 2, geometry.offsets(true, rect)
    centre = xp.stack([u, v], axis=1)
    sides = xp.concatenate([centre - half, centre + half], axis=1) / rect[:, HEIGHT, None]
    cos = true[:, COS] * rect[:, COS] + true[:, SIN] * rect[:, SIN]
    sin = true[:, SIN] * rect[:, COS] - true[:, COS] * rect[:, SIN]
    return xp.concatenate([sides, (sin * xp.sign(cos) * _leverage(xp, rect))[:, None]], axis=1)


def features(ops: Primitives, words: Table, parts: Table) -> Array:
    """(N, 19): where each word's ink ends, how much there is, and how its top and foot run."""
    xp, rect, word, size = ops.xp, words["rect"], parts["word"], words.capacity
    height = xp.maximum(rect[:, HEIGHT], 1)
    half, leverage = rect[:, LENGTH:COS] / (2 * height[:, None]), _leverage(xp, rect)
    box = parts["box"] / height[word, None]
    tall = xp.where(box[:, 3] - box[:, 1] > 0.35, word, -1)
    own = xp.concatenate([-half, half], axis=1)
    reach = [enclosing(ops, box, which, parts.count, size) - own for which in (word, tall)]

    u, top, foot = (box[:, 0] + box[:, 2]) / (2 * leverage[word]), box[:, 1], box[:, 3]
    contrast = parts["contrast"] / xp.maximum(parts["area"], 1)
    values = [u, top, foot, u * u, u * top, u * foot, contrast, foot * foot]
    u, top, foot, uu, u_top, u_foot, contrast, foot_foot = mean_by(
        ops, xp.stack(values, axis=1), tall, parts.count, size
    ).T
    spread = uu - u * u + 0.05
    covered = aggregate(ops, "sum", box[:, 2] - box[:, 0], tall, parts.count, size)
    columns = [
        top,
        foot,
        (u_top - u * top) / spread,
        (u_foot - u * foot) / spread,
        xp.sqrt(xp.maximum(foot_foot - foot * foot, 0)),
        xp.minimum(covered / (2 * leverage), 1.5),
        xp.log(contrast + 1),
        xp.log(height),
        xp.log(leverage),
        xp.clip(rect[:, SIN] * leverage, -0.3, 0.3),
        xp.abs(rect[:, SIN]),
    ]
    return xp.concatenate(
        [xp.clip(xp.concatenate(reach, axis=1), -0.8, 0.8), xp.stack(columns, axis=1)], axis=1
    )


def _leverage(xp: Any, rect: Array) -> Array:
    """Half a word's length, in heights."""
    return xp.maximum(rect[:, LENGTH] / (2 * xp.maximum(rect[:, HEIGHT], 1)), 0.5)
