"""Detection metrics. Each takes a (`Sample`, (N, 4, 2) detected quads) pair for each image.

Detections that lie more than half inside a don't-care box are dropped first. "Pooled" means that
boxes are counted over all the images before dividing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpudetect.evaluation.areas import areas, bounds, covered_fractions, fraction, intersections
from gpudetect.evaluation.datasets import Sample

Pair = tuple[Sample, np.ndarray]

_AREA_RECALL, _AREA_PRECISION, _SPLIT_CREDIT = 0.8, 0.4, 0.8
_MIN_TEXT_OVERLAP = 0.3
_MAX_AREA_RATIO = 4


class Score(NamedTuple):
    """Precision, recall and F, their harmonic mean. Each is 0 if its denominator is 0."""

    precision: float
    recall: float
    f: float


class Tally(NamedTuple):
    """The counts behind precision, ``right / detected``, and recall, ``found / true``."""

    right: float
    detected: int
    found: float
    true: int


def icdar2003(pairs: Sequence[Pair]) -> Score:
    """Lucas et al.: each upright box scores its best match, averaged image by image.

    A match is the intersection over the rectangle that encloses both boxes. An image with text
    and no detection has precision 0, and an image without text has no recall.
    """
    tallies = []
    for true, detected in _without_dont_care(pairs):
        a, b = bounds(true)[:, None], bounds(detected)[None]
        enclosing = np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])
        match = fraction(_upright_overlap(a, b), enclosing.prod(axis=2))
        precision = _ratio(match.max(axis=0, initial=0).sum(), len(detected))
        recall = _ratio(match.max(axis=1, initial=0).sum(), len(true))
        tallies.append(
            Tally(precision, min(len(true) + len(detected), 1), recall, min(len(true), 1))
        )
    return _pool(tallies)


def deteval(pairs: Sequence[Pair]) -> Score:
    """Wolf and Jolion's DetEval, with the splits and merges of ICDAR 2013, pooled."""
    return _pool(_deteval(true, detected) for true, detected in _without_dont_care(pairs))


def iou(pairs: Sequence[Pair]) -> Score:
    """ICDAR 2015: one-to-one matches with intersection over union above 0.5, pooled."""
    return _pool(_iou(true, detected) for true, detected in _without_dont_care(pairs))


def coverage(pairs: Sequence[Pair]) -> Score:
    """Score how much of the text is covered, whether by word boxes or line boxes, pooled.

    Detections are taken from the largest down. One is correct when 30% of it lies on true boxes and
    under half on earlier correct ones. A true box is found when correct detections cover half of
    it.
    """
    return _pool(map(coverage_tally, pairs))


def located(pairs: Sequence[Pair]) -> float:
    """Return the fraction of true boxes that are roughly found, as suits whole licence plates.

    A box counts when detections of at most four times its area cover 30% of it.
    """
    hits = [
        covered_fractions(box, detected[areas(detected) <= _MAX_AREA_RATIO * areas(box)])
        >= _MIN_TEXT_OVERLAP
        for true, detected in _without_dont_care(pairs)
        for box in true
    ]
    return _ratio(int(np.sum(hits)), len(hits))


def boxes_per_image(pairs: Sequence[Pair]) -> float:
    """The mean number of detections: on images without text, the rate of false alarms."""
    return _ratio(sum(len(detected) for _, detected in _without_dont_care(pairs)), len(pairs))


def coverage_tally(pair: Pair) -> Tally:
    """Return one image's counts for `coverage`."""
    true, detected = next(_without_dont_care([pair]))
    detected = detected[np.argsort(-areas(detected), kind="stable")]
    right = covered_fractions(detected, true) >= _MIN_TEXT_OVERLAP
    earlier = np.tril(intersections(detected, detected) > 0, -1)
    for index in np.flatnonzero(right & earlier.any(axis=1)):
        right[index] = covered_fractions(detected[index], detected[right & earlier[index]])[0] < 0.5
    found = covered_fractions(true, detected[right]) >= 0.5
    return Tally(int(right.sum()), len(detected), int(found.sum()), len(true))


def _without_dont_care(pairs: Iterable[Pair]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each image's true boxes and detections, without the don't-care ones."""
    for sample, quads in pairs:
        detected = np.asarray(quads, np.float64).reshape(-1, 4, 2)
        if sample.ignore.any():
            inside = intersections(detected, sample.quads[sample.ignore]).max(axis=1)
            detected = detected[fraction(inside, areas(detected)) <= 0.5]
        yield sample.quads[~sample.ignore].astype(np.float64), detected


def _iou(true: np.ndarray, detected: np.ndarray) -> Tally:
    common = intersections(true, detected)
    close = fraction(common, areas(true)[:, None] + areas(detected) - common) > 0.5
    rows, columns = set(), set()
    for row, column in zip(*np.nonzero(close), strict=True):
        if row not in rows and column not in columns:
            rows.add(row)
            columns.add(column)
    return Tally(len(rows), len(detected), len(rows), len(true))


def _deteval(true: np.ndarray, detected: np.ndarray) -> Tally:
    inclusive = np.array([0, 0, 1, 1])
    a, b = (bounds(true) + inclusive)[:, None], (bounds(detected) + inclusive)[None]
    common = _upright_overlap(a, b)
    recall = fraction(common, _upright_overlap(a, a))
    precision = fraction(common, _upright_overlap(b, b))
    true_touches, detected_touches = (common > 0).sum(axis=1), (common > 0).sum(axis=0)

    single = (recall >= _AREA_RECALL) & (precision >= _AREA_PRECISION)
    single &= (true_touches == 1)[:, None] & (detected_touches == 1)
    true_free, detected_free = single.sum(axis=1) == 0, single.sum(axis=0) == 0
    right = found = float(single.sum())

    for row in np.flatnonzero(true_touches > 1):
        parts = detected_free & (precision[row] >= _AREA_PRECISION)
        if round(recall[row, parts].sum(), 6) >= _AREA_RECALL:
            credit = 1 if parts.sum() == 1 else _SPLIT_CREDIT
            right, found = right + credit * parts.sum(), found + credit
            true_free[row], detected_free[parts] = False, False
    for column in np.flatnonzero(detected_free & (detected_touches > 1)):
        parts = true_free & (recall[:, column] >= _AREA_RECALL)
        if round(precision[parts, column].sum(), 6) >= _AREA_PRECISION:
            right, found = right + 1, found + parts.sum()
            true_free[parts] = False
    return Tally(right, len(detected), found, len(true))


def _upright_overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(sides, 0).prod(axis=-1)


def _pool(tallies: Iterable[Tally]) -> Score:
    right, detected, found, true = np.array(list(tallies), float).reshape(-1, 4).sum(axis=0)
    precision, recall = _ratio(right, detected), _ratio(found, true)
    return Score(precision, recall, _ratio(2 * precision * recall, precision + recall))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
