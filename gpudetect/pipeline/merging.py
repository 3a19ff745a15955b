"""One frame's text, put together from several searches of it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.records import join_records
from gpudetect.pipeline.suppression import suppress_overlaps
from gpudetect.pipeline.text import Text, children_of


def merged(texts: Sequence[Text], sure_above: float) -> Text:
    """The lines of all the texts, each once, with their words, characters and masks."""
    whole = concatenated(texts)
    return with_lines(whole, suppress_overlaps(whole.lines, sure_above))


def with_lines(text: Text, kept: np.ndarray) -> Text:
    """Only the lines that a boolean mask keeps, and what belongs to them."""
    lines, (words, kept) = text.lines.compress(kept), children_of(text.words, kept)
    characters = text.characters
    if characters is not None:
        characters, kept = children_of(characters, kept)
    return Text(lines, words, characters, text.tiles.owned_by(kept.cumsum() * kept - 1))


def levels_of(text: Text) -> list[np.ndarray]:
    """The records of the lines, of the words and, if they were asked for, of the characters."""
    return [text.lines, text.words] + ([] if text.characters is None else [text.characters])


def concatenated(texts: Sequence[Text]) -> Text:
    """The texts end to end, with nothing left out."""
    lines, words = [text.lines for text in texts], [text.words for text in texts]
    characters = [text.characters for text in texts if text.characters is not None]
    has_characters = len(characters) == len(texts)
    owner, place, bits = map(np.concatenate, zip(*(text.tiles for text in texts), strict=True))
    owner += _offsets(characters if has_characters else words, [t.tiles.owner for t in texts])
    return Text(
        join_records(lines),
        _renumbered(words, lines),
        _renumbered(characters, words) if has_characters else None,
        MaskTiles(owner, place, bits),
    )


def _renumbered(children: list[np.ndarray], parents: list[np.ndarray]) -> np.ndarray:
    joined = join_records(children).copy()
    joined["parent"] += _offsets(parents, children)
    return joined


def _offsets(parents: list[np.ndarray], children: list[np.ndarray]) -> np.ndarray:
    """For each child, how many parents come before those of its own text."""
    before = np.cumsum([0, *map(len, parents[:-1])])
    return before.repeat(list(map(len, children)))
