"""The demo's picture: a street with shop signs and a car, drawn when it is asked for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Box = tuple[int, int, int, int]

_SIZE = 960, 600
_PAVEMENT = 430


class _Sign(NamedTuple):
    text: str
    size: int
    board: Box
    paint: str
    ink: str


_SIGNS = (
    _Sign("Harbour Street", 26, (372, 130, 608, 176), "#17488c", "#ffffff"),
    _Sign("CORNER BAKERY", 34, (24, 222, 336, 280), "#f3e7c9", "#4a2511"),
    _Sign("Books and Maps", 34, (644, 226, 940, 284), "#173f30", "#f6efd5"),
    _Sign("PARKING", 28, (410, 262, 570, 310), "#f2c230", "#1b1b1b"),
    _Sign("OPEN", 24, (82, 330, 178, 370), "#a81f24", "#ffffff"),
    _Sign("KD58 RXN", 26, (602, 497, 758, 535), "#f4f4ee", "#141414"),
)


def sample() -> tuple[np.ndarray, np.ndarray]:
    """The (H, W, 3) uint8 RGB picture, and its lines as (N, 4) left, top, right and bottom."""
    rows = np.linspace((112, 164, 222), (250, 250, 245), _SIZE[1]).astype(np.uint8)
    picture = Image.fromarray(np.repeat(rows[:, None], _SIZE[0], axis=1))
    pen = ImageDraw.Draw(picture)
    _street(pen)
    _car(pen)
    boxes = [_sign(picture, sign) for sign in _SIGNS]

    lens = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.6)))
    grain = np.random.default_rng(0).normal(0, 1.5, (*lens.shape[:2], 1))
    return np.clip(lens + grain, 0, 255).astype(np.uint8), np.array(boxes, np.float32)


def _street(pen: ImageDraw.ImageDraw) -> None:
    pen.ellipse((340, 340, 660, 520), "#7fa06c")
    for left, top, right, wall in ((0, 50, 360, "#b4684c"), (624, 76, 960, "#cdbf9f")):
        pen.rectangle((left, top, right, _PAVEMENT), wall)
        pen.rectangle((left - 6, top - 14, right + 6, top), "#54463f")
        for x in range(left + 34, right - 60, 108):
            pen.rectangle((x, top + 36, x + 70, top + 122), "#62798c", "#ece7dc", 4)
        pen.rectangle((left + 28, 302, left + 232, 408), "#3f505e", "#ece7dc", 4)
        pen.rectangle((left + 256, 302, left + 316, _PAVEMENT), "#4b3526")
    pen.rectangle((0, _PAVEMENT, _SIZE[0], 470), "#b5b2ab")
    pen.rectangle((0, 470, *_SIZE), "#55575c")
    pen.rectangle((486, 120, 494, 452), "#60656b")
    for x in (30, 250):
        pen.polygon([(x, 548), (x + 130, 548), (x + 122, 556), (x - 8, 556)], "#e6e4da")


def _car(pen: ImageDraw.ImageDraw) -> None:
    for x in (552, 758):
        pen.rounded_rectangle((x, 530, x + 50, 588), 10, "#1c1c1e")
    pen.polygon([(590, 384), (770, 384), (806, 456), (554, 456)], "#8d2630")
    pen.polygon([(600, 395), (760, 395), (785, 446), (575, 446)], "#33424e")
    pen.rounded_rectangle((536, 450, 824, 558), 22, "#9c2b36")
    for x in (548, 764):
        pen.rounded_rectangle((x, 466, x + 48, 486), 6, "#f08a3c")


def _sign(picture: Image.Image, sign: _Sign) -> Box:
    """Paint a sign, and return the box of its ink."""
    left, top, right, bottom = sign.board
    ImageDraw.Draw(picture).rounded_rectangle(sign.board, 5, sign.paint)
    ink, font = Image.new("L", picture.size), ImageFont.load_default(sign.size)
    pen, x = ImageDraw.Draw(ink), 0.0
    spacing = sign.size / 24
    start = (left + right - pen.textlength(sign.text, font) - spacing * len(sign.text)) / 2
    for letter in sign.text:
        place = start + x, (top + bottom) / 2
        pen.text(place, letter, 255, font, "lm", stroke_width=sign.size / 60)
        x += pen.textlength(letter, font) + spacing
    picture.paste(sign.ink, mask=ink)
    return ink.getbbox() or sign.board
