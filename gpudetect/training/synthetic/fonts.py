"""Typefaces, and their glyphs as bitmaps."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

EM = 48
"""The size at which glyphs are drawn, in pixels."""
_SUFFIXES = {".ttf", ".otf", ".ttc"}
_NOT_LETTERS = ("symbol", "dingbat", "d050000l", "math", "emoji")
_UNASSIGNED = "\U000e0fff"

Font = ImageFont.FreeTypeFont


class Glyph(NamedTuple):
    """A character's coverage, and its top left corner from the pen's place on the baseline."""

    ink: np.ndarray
    left: int
    top: int
    advance: float


@dataclass(frozen=True)
class Fonts:
    """Typefaces by family, so that a family of many weights is drawn no more than the others."""

    latin: list[list[Font]]
    ideographic: list[list[Font]]

    @classmethod
    def find(cls, folders: Iterable[Path]) -> Fonts:
        """The fonts under these folders."""
        latin: dict[str | None, list[Font]] = {}
        ideographic: dict[str | None, list[Font]] = {}
        for path in sorted(path for folder in folders for path in folder.rglob("*")):
            if path.suffix.lower() not in _SUFFIXES or any(
                w in path.name.lower() for w in _NOT_LETTERS
            ):
                continue
            try:
                font = ImageFont.truetype(path, EM, layout_engine=ImageFont.Layout.BASIC)
            except OSError as error:
                raise ValueError(f"{path}: not a usable font ({error})") from error
            for families, needed in ((latin, "Ag4"), (ideographic, "们路の")):
                if all(_has(font, character) for character in needed):
                    families.setdefault(font.getname()[0], []).append(font)
        if not latin:
            raise ValueError(f"no font with Latin letters under {', '.join(map(str, folders))}")
        return cls(list(latin.values()), list(ideographic.values()))

    def pick(self, rng: np.random.Generator, *, ideographic: bool) -> Font:
        """A font at random, seldom a slanted or hairline one."""
        families = self.ideographic if ideographic else self.latin
        while True:
            family = families[rng.integers(len(families))]
            font = family[rng.integers(len(family))]
            style = (font.getname()[1] or "").lower()
            unusual = any(word in style for word in ("italic", "oblique", "thin", "hair", "light"))
            if not unusual or rng.random() < 0.2:
                return font


@lru_cache(maxsize=30_000)
def glyph(font: Font, character: str) -> Glyph:
    """One character, cut to its ink."""
    canvas = Image.new("L", (3 * EM, 3 * EM))
    ImageDraw.Draw(canvas).text((EM, 2 * EM), character, 255, font, anchor="ls")
    box = canvas.getbbox() or (EM, EM, EM + 1, EM + 1)
    ink = np.asarray(canvas.crop(box))
    return Glyph(ink, box[0] - EM, box[1] - 2 * EM, font.getlength(character))


def _has(font: Font, character: str) -> bool:
    ink = glyph(font, character).ink
    return bool(ink.any()) and not np.array_equal(ink, glyph(font, _UNASSIGNED).ink)
