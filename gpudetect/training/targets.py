"""What ``scene`` should say of regions, pairs, columns and lines, given the true boxes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpudetect.backend.hog import COLUMNS_A_HEIGHT
from gpudetect.pipeline import geometry
from gpudetect.pipeline.geometry import COS, HEIGHT, LENGTH, SIN, columns_of
from gpudetect.pipeline.regions import Regions, centroid, half_extent
from gpudetect.pipeline.scene.chains import VIEWS, view_of
from gpudetect.pipeline.scene.words import SIGHT, SLOPE_GAIN
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN, shares
from gpudetect.training.truth import IGNORE, LOOSE, WORD, Truth, all_offsets, rects_of


class Labelled(NamedTuple):
    """Labels, and for text the true box that it is in."""

    label: np.ndarray
    box: np.ndarray


class Columns(NamedTuple):
    """The targets of the networks ``text``, ``gaps`` and ``edges``."""

    text: Labelled
    gap: np.ndarray
    edges: np.ndarray


def regions_in(regions: Regions, ids: np.ndarray, truth: Truth) -> Labelled:
    """Text is a region that fits in a box, fills a fair part of its height, and has its polarity.

    Small parts and doubtful fits are unknown. Counters, of the other polarity, are background.
    """
    table, boxes = regions.table.take(ids), truth.rects
    planes = regions.plane_info.take(table["plane"])
    centres = (np.column_stack(centroid(table)) + 0.5) * planes["scale"][:, None]
    height, half_length = boxes[:, HEIGHT], boxes[:, LENGTH] / 2
    u, v = np.abs(all_offsets(centres, boxes))
    cos, sin = boxes[:, COS, None], boxes[:, SIN, None]
    along, across = (
        (half_extent(table, *way) * planes["scale"]).T for way in ((cos, sin), (-sin, cos))
    )
    inside = (u < half_length + 0.1 * height) & (v < 0.6 * height) & (across < height)
    fits = inside & (v + across < 0.7 * height) & (u + along < half_length + 0.6 * height)
    fits &= across > np.where(truth.kind == LOOSE, 0.19, 0.16) * height
    # In a roomy box, a wide region is more likely the plate itself than touching letters.
    fits &= (truth.kind != LOOSE) | (along < 0.45 * height)

    # Each channel has its own polarity: that with the more area among the regions that fit.
    view = view_of(planes["channel"], table["polarity"])
    votes = np.zeros((VIEWS, len(boxes)))
    np.add.at(votes, view, fits * along * across * across)
    own, other = votes[view], votes[view ^ 1]
    text = fits & (own > 1.3 * other) & (truth.kind != IGNORE)
    counter = (2.5 * own < other) & (truth.kind < LOOSE)
    return _labelled(text, inside & ~counter, v / height, truth)


def pairs_in(
    regions: Labelled, pose: np.ndarray, a: np.ndarray, b: np.ndarray, truth: Truth
) -> np.ndarray:
    """TEXT for pairs on one true line; BACKGROUND where one is on a line that the other is off."""
    label = np.full(len(a), UNKNOWN)
    if len(truth.quads) == 0:
        return label
    on_line = (regions.label == TEXT) & (truth.kind[regions.box] < LOOSE)
    for one, other in ((a, b), (b, a)):
        box = truth.rects[regions.box[one]]
        in_step = (
            np.abs(geometry.offsets(columns_of(pose[other]), columns_of(box))[1])
            < 0.4 * box[:, HEIGHT]
        )
        label[on_line[one] & (regions.label[other] != UNKNOWN) & ~in_step] = BACKGROUND
    line = truth.line[regions.box]
    label[on_line[a] & on_line[b] & (line[a] == line[b])] = TEXT
    return label


def columns_in(squares: np.ndarray, on_chain: np.ndarray, truth: Truth) -> Columns:
    """The targets for columns, given as squares of their strip's height and direction."""
    boxes, size = truth.rects, squares[:, HEIGHT, None]
    if len(boxes) == 0:
        nothing = np.zeros((len(squares), 0), bool)
        text = _labelled(nothing, nothing, nothing, truth)
        return Columns(text, np.zeros(len(squares), bool), np.zeros((len(squares), 5), np.float32))
    height, half_length = boxes[:, HEIGHT], boxes[:, LENGTH] / 2
    u, v = all_offsets(squares, boxes)
    before, after = _half_gaps(boxes, truth.line)
    spans = (u > -half_length - np.nan_to_num(before)) & (u < half_length + np.nan_to_num(after))
    cos = squares[:, COS:] @ boxes[:, COS:].T
    ratio, off = size / height, np.abs(v) / np.maximum(height, size)
    fits = (np.abs(cos) > 0.92) & (ratio < 1.9) & (off < 0.33)
    fits &= np.where(truth.kind == LOOSE, (ratio > 0.35) & on_chain[:, None], ratio > 0.55)
    hopeless = (np.abs(cos) < 0.75) & (half_length > height) | (ratio < 0.35) | (ratio > 2.6)
    margin = np.where(truth.kind > WORD, 0.2, 0.03) * height
    near = (spans | (np.abs(u) < half_length + margin)) & (off < 0.55)
    doubtful = near & ~(hopeless & (truth.kind < LOOSE))
    text = _labelled(spans & fits & (truth.kind != IGNORE), doubtful, off, truth)

    rows, box = np.arange(len(squares)), text.box
    u, v, size, half = u[rows, box], v[rows, box], size[:, 0], half_length[box]
    least = 0.65 * size / COLUMNS_A_HEIGHT  # A narrow gap is widened to hold a column.
    gap = (u < -half + np.maximum(least - before[box], 0)) | (
        u > half - np.maximum(least - after[box], 0)
    )
    flip = np.sign(cos[rows, box])
    sides = [
        -half - flip * u,
        -height[box] / 2 - flip * v,
        half - flip * u,
        height[box] / 2 - flip * v,
    ]
    edges = np.column_stack(sides) / size[:, None]
    edges[:, ::2] = np.clip(edges[:, ::2], -SIGHT, SIGHT)
    sin = boxes[box, SIN] * squares[:, COS] - boxes[box, COS] * squares[:, SIN]
    return Columns(text, gap, np.column_stack([edges, SLOPE_GAIN * flip * sin]))


def lines_in(rect: np.ndarray, truth: Truth) -> np.ndarray:
    """TEXT for lines that are mostly on true boxes and not mere scraps of them."""
    boxes = truth.rects
    inside = shares(rect, boxes)
    worthy = rect[:, HEIGHT, None] > np.where(truth.kind == LOOSE, 0.3, 0.55) * boxes[:, HEIGHT]
    text = (inside * (worthy & (truth.kind != IGNORE))).sum(axis=1) > 0.45
    background = (inside.sum(axis=1) < 0.2) & truth.complete
    return np.where(text, TEXT, np.where(background, BACKGROUND, UNKNOWN))


def characters_of(parts: np.ndarray, truth: Truth) -> np.ndarray:
    """The true character that most of each rectangle lies in, or -1."""
    inside = shares(parts, rects_of(truth.characters))
    inside = np.column_stack([np.full(len(parts), 0.6), inside])
    return np.asarray(inside.argmax(axis=1) - 1)


def _labelled(
    text: np.ndarray, doubtful: np.ndarray, distance: np.ndarray, truth: Truth
) -> Labelled:
    """Labels from (N, boxes) matrices. Where not all text has a box, nothing is background."""
    rest = np.where(doubtful.any(axis=1) | (not truth.complete), UNKNOWN, BACKGROUND)
    nearest = (
        np.where(text, distance, np.inf).argmin(axis=1) if text.size else np.zeros(len(text), int)
    )
    return Labelled(np.where(text.any(axis=1), TEXT, rest), nearest)


def _half_gaps(boxes: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half the gap from each box to the one before it in its line, and after. NaN at the ends."""
    u = all_offsets(boxes, boxes)[0]
    gap = np.maximum(np.abs(u) - np.add.outer(boxes[:, LENGTH], boxes[:, LENGTH]) / 2, 0) / 2
    gap[line[:, None] != line] = np.nan
    before, after = (np.fmin.reduce(np.where(side, gap, np.nan)) for side in (u < 0, u > 0))
    return before, after
