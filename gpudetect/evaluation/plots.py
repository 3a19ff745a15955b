"""The pictures of an evaluation: the precision-recall plot and the worst images."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.evaluation.metrics import Pair, Score, coverage_tally
from gpudetect.io import load_rgb
from gpudetect.viz.drawing import GREEN, GREY, RED, line_width, outline

_OVERSAMPLING = 2
_CANVAS = 2000, 1400
_LEFT, _TOP, _SIDE = 150, 60, 1200
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")


def precision_recall_plot(curves: dict[str, list[Score]]) -> np.ndarray:
    """Return an RGB plot with a line for each curve, and a ring at its best F."""
    plot = Image.new("RGB", _CANVAS, "white")
    pen, font = ImageDraw.Draw(plot), ImageFont.load_default(34)
    for tick in np.linspace(0, 1, 11):
        x, y = _to_canvas(tick, tick)
        pen.line([_to_canvas(tick, 0), _to_canvas(tick, 1)], "#dddddd", 2)
        pen.line([_to_canvas(0, tick), _to_canvas(1, tick)], "#dddddd", 2)
        pen.text((x, _TOP + _SIDE + 16), f"{tick:.1f}", "black", font, "mt")
        pen.text((_LEFT - 16, y), f"{tick:.1f}", "black", font, "rm")
    pen.rectangle([_to_canvas(0, 1), _to_canvas(1, 0)], outline="black", width=2)
    pen.text((_LEFT + _SIDE / 2, _TOP + _SIDE + 76), "recall", "black", font, "mt")
    pen.text((_LEFT, _TOP - 24), "precision", "black", font, "ms")

    for row, ((title, scores), colour) in enumerate(zip(curves.items(), cycle(_COLOURS))):
        points = [_to_canvas(score.recall, score.precision) for score in scores if score.recall]
        best = max(scores, key=lambda score: score.f)
        if len(points) > 1:
            pen.line(points, colour, 5, "curve")
        pen.circle(_to_canvas(best.recall, best.precision), 13, "white", colour, 5)
        x, y = _LEFT + _SIDE + 50, _TOP + 30 + 110 * row
        pen.line([(x, y), (x + 60, y)], colour, 8)
        pen.text((x + 80, y), title, "black", font, "lm")
        pen.text((x + 80, y + 42), f"best F {best.f:.3f}", "#666666", font, "lm")
    return np.array(plot.reduce(_OVERSAMPLING))


def worst_images(pairs: Sequence[Pair], count: int) -> list[Pair]:
    """Return the ``count`` images with the most missed and false boxes by coverage, worst first."""
    errors = [t.detected - t.right + t.true - t.found for t in map(coverage_tally, pairs)]
    order = sorted(range(len(pairs)), key=lambda index: -errors[index])
    return [pairs[index] for index in order[:count] if errors[index]]


def draw_comparison(pair: Pair) -> np.ndarray:
    """Draw the true boxes in green, don't-care boxes in grey and detections in red on the image."""
    sample, detected = pair
    canvas = load_rgb(sample.image).copy()
    width = line_width(canvas)
    outline(canvas, sample.quads[sample.ignore], GREY, width)
    outline(canvas, sample.quads[~sample.ignore], GREEN, width + 1)
    outline(canvas, detected, RED, width)
    return canvas


def _to_canvas(recall: float, precision: float) -> tuple[float, float]:
    return _LEFT + _SIDE * recall, _TOP + _SIDE * (1 - precision)
