"""One picture of what each stage kept and dropped."""

from __future__ import annotations

import math

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.io import ImageLike, load_rgb
from gpudetect.pipeline.trace import Stage
from gpudetect.viz.drawing import GREEN, RED, YELLOW, Colour, outline

Caption = list[tuple[str, Colour]]

_PANEL_SIDE, _LEAST_WIDTH, _COLUMNS = 720, 480, 3
_CAPTION, _GAP = 36, 10
_PAPER: Colour = (24, 24, 28)
_WHITE: Colour = (245, 245, 245)
_BLUE: Colour = (80, 150, 255)


def explain(
    image: ImageLike,
    polarity: np.ndarray,
    stages: list[Stage],
    lines: np.ndarray,
    words: np.ndarray,
) -> np.ndarray:
    """An RGB sheet of panels: the image, its segmentation, each later stage, and the result.

    The arguments after the image are those of a `Trace`, with its lines and words as quads.
    """
    pixels = load_rgb(image)
    height, width = pixels.shape[:2]
    scale = _PANEL_SIDE / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    photo = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    faded = np.repeat(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)[..., None] // 2, 3, axis=2)

    def boxed(*layers: tuple[np.ndarray, Colour, int]) -> np.ndarray:
        canvas = faded.copy()
        for quads, colour, line in layers:
            outline(canvas, quads * scale, colour, line)
        return canvas

    first, *later = stages
    classes = np.array([(0, 0, 0), _BLUE, YELLOW], np.uint8)[polarity]
    segmented = cv2.resize(classes, size, interpolation=cv2.INTER_AREA)
    title = f"{first.name}: {len(first.kept):,} regions"
    panels: list[tuple[Caption, np.ndarray]] = [
        ([(f"image: {width} x {height}", _WHITE)], photo),
        ([(title, _WHITE), ("dark", _BLUE), ("bright", YELLOW)], segmented),
    ]
    for stage in later:
        unit = " lines" if stage.lines else ""
        caption = [
            (f"{stage.name}:", _WHITE),
            (f"{len(stage.kept):,}{unit} kept", GREEN),
            (f"{len(stage.dropped):,} dropped", RED),
        ]
        line = 2 if stage.lines else 1
        panels.append((caption, boxed((stage.dropped, RED, 1), (stage.kept, GREEN, line))))
    caption = [("result:", _WHITE), (f"{len(lines)} lines", GREEN), (f"{len(words)} words", YELLOW)]
    panels.append((caption, boxed((lines, GREEN, 2), (words, YELLOW, 1))))
    return _sheet(panels)


def _sheet(panels: list[tuple[Caption, np.ndarray]]) -> np.ndarray:
    height, width = panels[0][1].shape[:2]
    across, down = max(width, _LEAST_WIDTH) + _GAP, height + _CAPTION + _GAP
    size = _COLUMNS * across + _GAP, math.ceil(len(panels) / _COLUMNS) * down
    sheet = Image.new("RGB", size, _PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for index, (caption, picture) in enumerate(panels):
        x, y = _GAP + index % _COLUMNS * across, index // _COLUMNS * down
        sheet.paste(Image.fromarray(picture), (x, y + _CAPTION))
        for text, colour in caption:
            pen.text((x, y + _CAPTION - 8), text, colour, font, anchor="ls")
            x += round(pen.textlength(text, font)) + 14
    return np.array(sheet)
