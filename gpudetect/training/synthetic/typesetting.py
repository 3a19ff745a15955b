"""A block of invented text as a coverage map, with the boxes of its words and characters."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from gpudetect.geometry import HEIGHT
from gpudetect.training.synthetic import wording
from gpudetect.training.synthetic.fonts import EM, Font, Fonts, glyph
from gpudetect.training.truth import DRAWN, Truth


class Block(NamedTuple):
    """Text on a blank sheet with a margin."""

    ink: np.ndarray
    """(H, W) uint8 coverage."""
    truth: Truth
    height: float
    """The height of its lines on the sheet."""
    smallest: float
    """The least height, in pixels, at which its lines can be read."""


class _Placed(NamedTuple):
    ink: np.ndarray
    x: int
    y: int
    word: int


def typeset(rng: np.random.Generator, fonts: Fonts) -> Block:
    """Lines of words, ideographs, codes, columns of stacked characters, or a lone character."""
    shares = np.array([0.6, 0.2 * bool(fonts.ideographic), 0.16, 0.08])
    style = rng.choice(["words", "ideographs", "code", "lone"], p=shares / shares.sum())
    count = int(rng.choice([1, 1, 2, 2, 3, 5] if style == "words" else [1, 1, 2]))
    if style == "words":
        texts = wording.latin_lines(rng, count)
    elif style == "lone":
        texts = [wording.lone_character(rng)]
    else:
        texts = [
            (wording.code if style == "code" else wording.ideographs)(rng) for _ in range(count)
        ]
    stacked = rng.random() < {"code": 0.35, "ideographs": 0.15}.get(style, 0)
    font = fonts.pick(rng, ideographic=style == "ideographs")
    tracking = rng.choice([rng.normal(0, 0.03), rng.uniform(0, 0.25)], p=[0.75, 0.25]) * EM
    if style == "ideographs":
        tracking = abs(tracking) * rng.uniform(1, 3)
    space = max(tracking, 0) + EM * rng.uniform(0.2, 1.1 if style == "code" else 0.5)
    lines = [_set_line(text, font, tracking, space, stacked=stacked) for text in texts]
    if style == "ideographs" and not stacked and rng.random() < 0.4:
        latin = fonts.pick(rng, ideographic=False)
        lines.append(_set_line(wording.latin_lines(rng, 1)[0], latin, 0, 0.3 * EM, stacked=False))
    smallest = {"ideographs": 14, "lone": 24}.get(style, 8)
    sheet, truth = _compose(rng, lines, stacked=stacked)
    return Block(sheet, truth, float(np.median(truth.rects[:, HEIGHT])), smallest)


def _set_line(
    text: str, font: Font, tracking: float, space: float, *, stacked: bool
) -> list[_Placed]:
    placed, pen, word = [], 0.0, 0
    for character in text:
        if character == " ":
            pen, word = pen + space, word + 1
            continue
        shape = glyph(font, character)
        height, width = shape.ink.shape
        if stacked:
            placed.append(_Placed(shape.ink, -width // 2, round(pen), word))
            pen += height + 0.15 * EM + abs(tracking)
        else:
            placed.append(_Placed(shape.ink, round(pen) + shape.left, shape.top, word))
            pen += shape.advance + tracking
    return placed


def _compose(
    rng: np.random.Generator, lines: list[list[_Placed]], *, stacked: bool
) -> tuple[np.ndarray, Truth]:
    """Put the lines under one another, or columns side by side, and draw them."""
    along, across = (1, 0) if stacked else (0, 1)
    alignment, leading = rng.choice([0, 0.5]), EM * rng.uniform(0.12, 0.7) * (1 + stacked)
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
    sheet = np.zeros((boxes[:, 2:].max(axis=0) + margin)[::-1], np.uint8)
    glyphs = [shape for line in lines for shape in line]
    for shape, (x0, y0, x1, y1) in zip(glyphs, boxes, strict=True):
        np.maximum(sheet[y0:y1, x0:x1], shape.ink, out=sheet[y0:y1, x0:x1])
    if rng.random() < 0.15:
        sheet[:] = cv2.dilate(sheet, np.ones((3, 3), np.uint8))
        boxes += (-1, -1, 1, 1)

    owners = np.array([(number, shape.word) for number, line in enumerate(lines) for shape in line])
    words, word = np.unique(owners, axis=0, return_inverse=True)
    members = [boxes[word == number] for number in range(len(words))]
    word_boxes = np.array([(*own[:, :2].min(axis=0), *own[:, 2:].max(axis=0)) for own in members])
    quads = np.roll(_quads(word_boxes), -1 if stacked else 0, axis=1)
    return sheet, Truth(quads, np.full(len(words), DRAWN), words[:, 0], characters=_quads(boxes))


def _quads(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2).astype(np.float32)
