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
    """A character's bitmap, its offset from the origin on the baseline, and its advance."""

    ink: np.ndarray
    """(H, W) uint8 opacity, cropped to the character."""
    left: int
    top: int
    advance: float


@dataclass(frozen=True)
class Fonts:
    """Fonts grouped by family, so that a family of many weights is picked no more than others."""

    latin: list[list[Font]]
    ideographic: list[list[Font]]
    icons: list[np.ndarray] = field(default_factory=list)
    """The bitmaps of icon fonts, which serve as examples of what is not text."""

    @classmethod
    def find(cls, folders: Iterable[Path]) -> Fonts:
        """Load the fonts under these folders. Raises `ValueError` if none has Latin letters."""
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
                icons += [glyph(font, c).ink for c in map(chr, _PRIVATE_USE) if has_glyph(font, c)]
                continue
            for families, needed in ((latin, "Ag4"), (ideographic, "们路の")):
                if all(has_glyph(font, character) for character in needed):
                    families.setdefault(font.getname()[0], []).append(font)
        if not latin:
            raise ValueError(f"no font with Latin letters under {', '.join(map(str, folders))}")
        return cls(list(latin.values()), list(ideographic.values()), icons)

    def pick(self, rng: np.random.Generator, *, ideographic: bool) -> Font:
        """Return a random font. Italic and thin ones are picked less often."""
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
    """Render one character at the size `EM`."""
    canvas = Image.new("L", (3 * EM, 3 * EM))
    ImageDraw.Draw(canvas).text((EM, 2 * EM), character, 255, font, anchor="ls")
    box = canvas.getbbox() or (EM, EM, EM + 1, EM + 1)
    ink = np.asarray(canvas.crop(box))
    return Glyph(ink, box[0] - EM, box[1] - 2 * EM, font.getlength(character))


@lru_cache(maxsize=30_000)
def has_glyph(font: Font, character: str) -> bool:
    """Return whether the font draws this character, and not its missing-glyph box."""
    ink = glyph(font, character).ink
    return bool(ink.any()) and not np.array_equal(ink, glyph(font, _UNASSIGNED).ink)
