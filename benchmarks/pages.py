"""Synthetic degraded pages with their true ink, on which binarization is tuned."""

from __future__ import annotations

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.training.synthetic.strings import latin_lines

_SIZE = 900, 500


def degraded_page(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A grey page with fading, speckled ink, stains, show-through, blur and noise; and its ink."""
    rng = np.random.default_rng(seed)

    def field(cells: int) -> np.ndarray:
        coarse = rng.standard_normal((cells * _SIZE[1] // _SIZE[0] + 1, cells)).astype(np.float32)
        return cv2.resize(coarse, _SIZE, interpolation=cv2.INTER_CUBIC)

    ink, back = (
        _writing(rng),
        cv2.GaussianBlur(_writing(rng)[:, ::-1], (0, 0), rng.uniform(1.2, 2.5)),
    )
    strength = rng.uniform(0.3, 0.85)
    stain = np.tanh((field(6) + 0.2 * field(30) - 0.8) * rng.uniform(2, 25)) / 2 + 0.5
    page = rng.uniform(150, 240) * (1 + 0.04 * field(4) + rng.uniform(0, 0.02) * field(200))
    page *= (1 - rng.choice([0, 0.15, 0.4]) * stain) * (
        1 - rng.choice([0, 0.25, 0.5]) * strength * back
    )
    specks = field(300) > rng.uniform(2, 4)
    page *= 1 - ink * ~specks * np.clip(
        strength * (1 + rng.uniform(0.05, 0.25) * field(60)), 0.1, 0.95
    )
    page = cv2.GaussianBlur(page, (0, 0), rng.uniform(0.5, 1.3))
    page += rng.normal(0, rng.uniform(1, 5), page.shape)
    return np.clip(page, 0, 255).astype(np.uint8), ink > 0.4


def _writing(rng: np.random.Generator) -> np.ndarray:
    """Coverage, from 0 to 1, of lines of print or of a pen's scribble."""
    sheet = Image.new("L", (2 * _SIZE[0], 2 * _SIZE[1]))
    pen, y, by_hand = ImageDraw.Draw(sheet), 10, rng.random() < 0.5
    usual, weight = int(rng.integers(50, 110)), int(rng.integers(3))
    while y < sheet.height * rng.uniform(0.5, 2):
        em = usual * (3 if rng.random() < 0.06 else 1)
        if by_hand:
            t = np.arange(0, 200, 0.1)
            loops = (
                cv2.GaussianBlur(rng.standard_normal((len(t), 2)), (1, 0), 0, sigmaY=7) * em * 1.1
            )
            path = loops + np.column_stack([t * 9, np.full_like(t, y + em / 2)])
            for stroke in np.array_split(path, 8):
                pen.line(stroke[:-30].ravel().tolist(), 255, 5 + 2 * weight, "curve")
        else:
            font, text = ImageFont.load_default(em), " ".join(latin_lines(rng, 4))
            pen.text((20, y), text, 255, font, stroke_width=weight * em // 50)
        y += int(em * 1.4)
    return np.asarray(sheet.reduce(2), np.float32) / 255
