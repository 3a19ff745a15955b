"""Typefaces, and their glyphs as bitmaps."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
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
_PRIVATE_USE = range(0xE000, 0xF300)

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
    icons: list[np.ndarray] = field(default_factory=list)
    """The pictograms of icon fonts, which are drawn as what is not text."""

    @classmethod
    def find(cls, folders: Iterable[Path]) -> Fonts:
        """The fonts under these folders."""
        latin: dict[str | None, list[Font]] = {}
        ideographic: dict[str | None, list[Font]] = {}
        icons: list[np.ndarray] = []
        for path in sorted(path for folder in folders for path in folder.rglob("*")):
            if path.suffix.lower() not in _SUFFIXES or any(
                w in path.name.lower() for w in _NOT_LETTERS
            ):
                continue
            try:
                font = ImageFont.truetype(path, EM, layout_engine=ImageFont.Layout.BASIC)
            except OSError as error:
                raise ValueError(f"{path}: not a usable font ({error})") from error
            if "icon" in path.name.lower():
                icons += [glyph(font, c).ink for c in map(chr, _PRIVATE_USE) if has(font, c)]
                continue
            for families, needed in ((latin, "Ag4"), (ideographic, "们路の")):
                if all(has(font, character) for character in needed):
                    families.setdefault(font.getname()[0], []).append(font)
        if not latin:
            raise ValueError(f"no font with Latin letters under {', '.join(map(str, folders))}")
        return cls(list(latin.values()), list(ideographic.values()), icons)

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


@lru_cache(maxsize=30_000)
def has(font: Font, character: str) -> bool:
    """Whether the font draws this character, and not a stand-in for it."""
    ink = glyph(font, character).ink
    return bool(ink.any()) and not np.array_equal(ink, glyph(font, _UNASSIGNED).ink)
