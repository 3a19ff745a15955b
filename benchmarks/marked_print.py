"""Generated print whose letters are not one blob each: on a rule, struck through, or in dots."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.training.synthetic.strings import latin_lines

KINDS = "ruled", "struck", "dotted"
_LINES = 4


def marked_page(kind: str, seed: int, fonts: Sequence[Path] = ()) -> tuple[np.ndarray, np.ndarray]:
    """An RGB page of one of the `KINDS`, and the (N, 4, 2) quads of its lines.

    Its size, colours and noise vary with the seed, and half of the pages are slightly turned.
    """
    rng = np.random.default_rng(seed)
    texts = [" ".join(latin_lines(rng, 8))[: rng.integers(8, 22)].strip() for _ in range(_LINES)]
    if kind == "dotted":
        ink, boxes = _dotted([text.upper() for text in texts], rng)
    else:
        em = round(13 * 3.7 ** rng.random())
        font = ImageFont.truetype(rng.choice(fonts), em) if fonts else ImageFont.load_default(em)
        ink, boxes = _with_rules(texts, font, rng, struck=kind == "struck")
    height, width = ink.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-3, 3) * (seed % 2), 1)
    ink = cv2.warpAffine(ink, turn, (width, height))[..., None] / 255
    paper, colour = rng.uniform(190, 255, 3), rng.uniform(0, 70, 3)
    if rng.random() < 0.2:
        paper, colour = colour, paper
    page = paper + (colour - paper) * ink + rng.normal(0, 3 * (seed % 2), ink.shape)
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    return page.clip(0, 255).astype(np.uint8), cv2.transform(corners, turn)


def _with_rules(
    texts: list[str], font: ImageFont.FreeTypeFont, rng: np.random.Generator, *, struck: bool
) -> tuple[np.ndarray, np.ndarray]:
    em = font.size
    page = Image.new("L", (22 * em, 3 * em * (len(texts) + 1)))
    draw, boxes, thickness = ImageDraw.Draw(page), [], max(round(em * rng.uniform(0.03, 0.1)), 1)
    for row, text in enumerate(texts, 1):
        start = 3 * em, 3 * em * row
        draw.text(start, text, 255, font, "ls")
        boxes.append(box := draw.textbbox(start, text, font, "ls"))
        y = start[1] - round(em * (rng.uniform(0.25, 0.36) if struck else rng.uniform(0, 0.08)))
        left, right = (box[0], box[2]) if struck else (em, 21 * em)
        draw.line((left, y, right, y), 255, thickness)
    return np.asarray(page), np.array(boxes, np.float32)


def _dotted(texts: list[str], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A dot for each pixel of Pillow's bitmap font."""
    bitmap = Image.new("1", (160, 16 * (len(texts) + 1)))
    draw, font = ImageDraw.Draw(bitmap), ImageFont.load_default_imagefont()
    boxes = []
    for row, text in enumerate(texts):
        draw.text((10, 10 + 16 * row), text, 1, font)
        boxes.append(np.add(font.getmask(text).getbbox(), (10, 10 + 16 * row) * 2))
    pitch = round(3 * 3.3 ** rng.random())
    offsets = (np.indices((pitch, pitch)) + 0.5 - pitch / 2) / pitch
    dot = ((rng.uniform(0.28, 0.48) - np.hypot(*offsets)) * pitch + 0.5).clip(0, 1)
    ink = np.kron(np.asarray(bitmap), 255 * dot).astype(np.uint8)
    return ink, np.array(boxes, np.float32) * pitch
