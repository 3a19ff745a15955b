"""Random strings like those on signs, licence plates and shipping containers."""

from __future__ import annotations

import string
from functools import cache

import numpy as np

_CONSONANTS = "bbcccdddffgghhhjkkllllmmmnnnnnpppqrrrrrsssssttttttvwwxyyz"
_VOWELS = "aaaeeeeiiiooou"
_LENGTHS = (1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 9, 10, 12)
_CODES = (
    "AAAA 999999 9", "AAAA", "999999", "9999999", "99A9", "AAA-9999", "AA99 AAA", "9AAA999",
    "AA 999 AA", "999 9999", "AAA", "9999", "A999", "99.999 AA",
)  # fmt: skip
_LABELS = ("99", "99", "99", "999", "A9", "9A", "AA", "99a", "£99", "$9", "9.9", "99%", "Aa", "aa")


def latin_lines(rng: np.random.Generator, count: int) -> list[str]:
    """Return ``count`` lines of pronounceable words and a few numbers, all in one letter case."""
    case = (str.upper, str.upper, str.capitalize, str.lower)[rng.integers(4)]
    lengths = rng.choice([1, 1, 2, 2, 3, 4], count)
    return [" ".join(case(_word(rng)) for _ in range(length)) for length in lengths]


def codes(rng: np.random.Generator, count: int) -> list[str]:
    """Return ``count`` strings like registration numbers and serial numbers."""
    return [_fill_pattern(rng, _pick(rng, _CODES)) for _ in range(count)]


def labels(rng: np.random.Generator, count: int) -> list[str]:
    """Return ``count`` strings of two to four characters, like prices and house numbers."""
    return [_fill_pattern(rng, _pick(rng, _LABELS)) for _ in range(count)]


def lone_character(rng: np.random.Generator) -> str:
    """Return a character that is recognisable as text by itself, unlike I or O."""
    return _pick(rng, "ABCDEFGHJKMNPRSUWYZae&1223344556677889")


def ideographs(rng: np.random.Generator) -> str:
    """Return a line of common Chinese characters, at times mixed with Japanese kana."""
    hanzi, kana = _east_asian()
    share = 0.5 if rng.random() < 0.2 else 0.0
    return "".join(
        _pick(rng, kana if rng.random() < share else hanzi) for _ in range(rng.integers(2, 9))
    )


def _fill_pattern(rng: np.random.Generator, pattern: str) -> str:
    """Replace each ``A``, ``a`` and ``9`` by a random capital, small letter and digit."""
    alphabets = {"A": string.ascii_uppercase, "a": string.ascii_lowercase, "9": string.digits}
    return "".join(_pick(rng, alphabets.get(mark, mark)) for mark in pattern)


def _word(rng: np.random.Generator) -> str:
    if rng.random() < 0.03:
        return _pick(rng, ("&", f"www.{_word(rng)}.com", f"{_word(rng)}'s", f"{_word(rng)}-up"))
    length = int(rng.choice(_LENGTHS))
    if rng.random() < 0.1:
        digits = "".join(_pick(rng, string.digits) for _ in range(min(length, 6)))
        return digits + _pick(rng, ("", "", "", "%", ".99", ":30", "-" + digits[::-1]))
    if rng.random() < 0.08:  # Words of little but upright strokes are the most like a fence.
        return "".join(_pick(rng, "iiilllmmnnuhtbw") for _ in range(length + 1))
    letters, vowel = [], rng.random() < 0.3
    for _ in range(length):
        letters.append(_pick(rng, _VOWELS if vowel else _CONSONANTS))
        vowel = rng.random() < (0.15 if vowel else 0.7)
    return "".join(letters)


def _pick(rng: np.random.Generator, choices: str | tuple[str, ...]) -> str:
    return choices[rng.integers(len(choices))]


@cache
def _east_asian() -> tuple[str, str]:
    """The common characters of GB 2312, and the kana."""
    codes = bytes(b for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF) for b in (row, cell))
    return codes.decode("gb2312"), "".join(
        map(chr, [*range(0x3042, 0x3094), *range(0x30A2, 0x30F4)])
    )
