"""Laying out random text as a bitmap, with the boxes of its words and characters."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from gpudetect.pipeline.geometry import HEIGHT
from gpudetect.training.synthetic import strings
from gpudetect.training.synthetic.fonts import EM, Font, Fonts, glyph, has_glyph
from gpudetect.training.truth import DRAWN, Truth


class TextBlock(NamedTuple):
    """A bitmap of text with a margin, and its ground truth."""

    ink: np.ndarray
    """(H, W) uint8 opacity."""
    truth: Truth
    height: float
    """The median height of its words in the bitmap, in pixels."""
    smallest: float
    """The least height, in pixels, at which its lines can be read."""


class _PlacedGlyph(NamedTuple):
    ink: np.ndarray
    x: int
    y: int
    word: int
    """The index of its word in its line, or -1 for an icon."""


_STYLES = {"words": 0.45, "ideographs": 0.14, "code": 0.3, "label": 0.2, "lone": 0.2}
_LINES = {"words": (1, 1, 2, 2, 3, 4, 5), "code": (1, 2, 2, 3, 3, 4), "lone": (1,)}
_MIN_HEIGHTS = {"ideographs": 14, "lone": 20, "label": 10}


def typeset(rng: np.random.Generator, fonts: Fonts) -> TextBlock:
    """Return a random block of words, ideographs, codes, labels or a single character.

    Codes and ideographs are sometimes set in vertical columns.
    """
    shares = np.array(list(_STYLES.values()))
    shares[1] *= bool(fonts.ideographic)
    style = str(rng.choice(list(_STYLES), p=shares / shares.sum()))
    texts = _texts(rng, style, int(rng.choice(_LINES.get(style, (1, 1, 2)))))
    stacked = rng.random() < {"code": 0.22, "ideographs": 0.15}.get(style, 0)
    font = fonts.pick(rng, ideographic=style == "ideographs")
    spaced = rng.random() < (0.55 if style == "code" else 0.2)
    tracking = EM * (rng.uniform(0.05, 0.3) if spaced else rng.normal(0, 0.03))
    if style == "ideographs":
        tracking = abs(tracking) * rng.uniform(1, 2.5)
    elif style == "code" and spaced and not stacked:
        tracking *= rng.uniform(1, 1.8)
    space = max(tracking, 0) + EM * rng.uniform(0.16, 1.1 if style == "code" else 0.45)
    # Stencilled and stuck-on characters keep one pitch, so that rows of them form a grid.
    pitch = glyph(font, "H").advance if style == "code" and rng.random() < 0.6 else None
    lines: list[list[_PlacedGlyph]] = []
    for text in texts[:2] if stacked else texts:
        size = 1.0
        if style == "words" and lines and rng.random() < 0.3:  # a title and its small print
            font, size = fonts.pick(rng, ideographic=False), float(np.exp(rng.uniform(-0.7, 0.7)))
        line = _set_line(text, font, tracking, space, stacked=stacked, pitch=pitch)
        if len(fonts.icons) and not stacked and rng.random() < 0.13:
            line.append(_ornament(rng, fonts.icons[rng.integers(len(fonts.icons))], line))
        lines.append(_resized(line, size))
    if style == "ideographs" and not stacked and rng.random() < 0.4:
        latin = fonts.pick(rng, ideographic=False)
        line = _set_line(strings.latin_lines(rng, 1)[0], latin, 0, 0.3 * EM, stacked=False)
        lines.append(_resized(line, rng.uniform(0.6, 1)))
    bitmap, truth = _compose(rng, lines, stacked=stacked)
    return TextBlock(
        bitmap, truth, float(np.median(truth.rects[:, HEIGHT])), _MIN_HEIGHTS.get(style, 8)
    )


def _texts(rng: np.random.Generator, style: str, count: int) -> list[str]:
    if style in ("lone", "ideographs"):
        one = strings.lone_character if style == "lone" else strings.ideographs
        return [one(rng) for _ in range(count)]
    several = {"words": strings.latin_lines, "code": strings.codes, "label": strings.labels}
    return several[style](rng, count)


def _ornament(rng: np.random.Generator, icon: np.ndarray, line: list[_PlacedGlyph]) -> _PlacedGlyph:
    """Place an icon, such as a logo, an arrow or a bullet, at one end of a line."""
    side, gap = int(EM * rng.uniform(0.25, 1.0)), int(EM * rng.uniform(0.15, 0.6))
    end = line[-1].x + line[-1].ink.shape[1]
    x = end + gap if rng.random() < 0.5 else line[0].x - gap - side
    return _PlacedGlyph(cv2.resize(icon, (side, side)), x, -int(0.36 * EM) - side // 2, -1)


def _resized(line: list[_PlacedGlyph], size: float) -> list[_PlacedGlyph]:
    if size == 1:
        return line
    shapes = [[max(round(side * size), 1) for side in g.ink.shape[::-1]] for g in line]
    return [
        _PlacedGlyph(cv2.resize(g.ink, shape), round(g.x * size), round(g.y * size), g.word)
        for g, shape in zip(line, shapes, strict=True)
    ]


def _set_line(
    text: str,
    font: Font,
    tracking: float,
    space: float,
    *,
    stacked: bool,
    pitch: float | None = None,
) -> list[_PlacedGlyph]:
    """Place a line's glyphs from left to right or, if ``stacked``, from top to bottom."""
    placed, pen, word = [], 0.0, 0
    for character in text:
        if character == " ":
            pen, word = pen + space, word + 1
            continue
        shape = glyph(font, character if has_glyph(font, character) else "4")
        height, width = shape.ink.shape
        if stacked:
            placed.append(_PlacedGlyph(shape.ink, -width // 2, round(pen), word))
            pen += height + 0.15 * EM + abs(tracking)
        else:
            left = shape.left if pitch is None else round((pitch - width) / 2)
            placed.append(_PlacedGlyph(shape.ink, round(pen) + left, shape.top, word))
            pen += (pitch or shape.advance) + tracking
    return placed


def _compose(
    rng: np.random.Generator, lines: list[list[_PlacedGlyph]], *, stacked: bool
) -> tuple[np.ndarray, Truth]:
    """Put the lines under one another, or columns side by side, and draw them."""
    along, across = (1, 0) if stacked else (0, 1)
    # Columns stand well apart: characters in a close grid are read in rows.
    leading = EM * (
        rng.uniform(0.8, 1.6) if stacked else rng.uniform(0.08, rng.choice([0.35, 0.7]))
    )
    alignment = rng.choice([0, 0, 0, 0.5, 0.5, 1])
    line_boxes, pen = [], 0.0
    for line in lines:
        boxes = np.array([(g.x, g.y, g.x + g.ink.shape[1], g.y + g.ink.shape[0]) for g in line])
        shift = np.zeros(2, int)
        shift[along] = -alignment * boxes[:, along + 2].max()
        shift[across] = pen - boxes[:, across].min()
        line_boxes.append(boxes + np.tile(shift, 2))
        pen = line_boxes[-1][:, across + 2].max() + leading
    boxes = np.concatenate(line_boxes)
    margin = np.rint(EM * rng.uniform(0.15, 1.0, 2)).astype(int)
    boxes += np.tile(margin - boxes[:, :2].min(axis=0), 2)
    bitmap = np.zeros((boxes[:, 2:].max(axis=0) + margin)[::-1], np.uint8)
    glyphs = [shape for line in lines for shape in line]
    for shape, (x0, y0, x1, y1) in zip(glyphs, boxes, strict=True):
        np.maximum(bitmap[y0:y1, x0:x1], shape.ink, out=bitmap[y0:y1, x0:x1])
    if rng.random() < 0.15:
        bitmap[:] = cv2.dilate(bitmap, np.ones((3, 3), np.uint8))
        boxes += (-1, -1, 1, 1)

    owners = np.array([(number, shape.word) for number, line in enumerate(lines) for shape in line])
    owners, boxes = owners[owners[:, 1] >= 0], boxes[owners[:, 1] >= 0]
    words, word = np.unique(owners, axis=0, return_inverse=True)
    members = [boxes[word == number] for number in range(len(words))]
    word_boxes = np.array([(*own[:, :2].min(axis=0), *own[:, 2:].max(axis=0)) for own in members])
    quads = np.roll(_quads(word_boxes), -1 if stacked else 0, axis=1)
    return bitmap, Truth(quads, np.full(len(words), DRAWN), words[:, 0], characters=_quads(boxes))


def _quads(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2).astype(np.float32)
