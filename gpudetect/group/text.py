"""Lines, words and letters that refer to each other."""

from __future__ import annotations

from typing import NamedTuple

from gpudetect.backend.protocol import Primitives
from gpudetect.relations import keep, renumber
from gpudetect.table import Array, Table


class Text(NamedTuple):
    """The text of a batch. Every table has a ``rect`` column."""

    lines: Table
    """Also ``frame``, ``plane``, ``polarity`` and ``evidence``, which ranks overlapping lines."""
    words: Table
    """Also ``line``."""
    letters: Table | None = None
    """Regions, with their ``word`` and ``line``, where the lines were built from them."""

    @property
    def regions(self) -> Table:
        """The `letters`, for a stage that cannot do without them."""
        if self.letters is None:
            raise ValueError("the model asks for letters, which only grouping by rules gives")
        return self.letters

    def keep_lines(self, ops: Primitives, wanted: Array, name: str) -> Text:
        """The wanted lines, with their words and letters."""
        line = renumber(ops, wanted)
        words = self.words.assign(line=line[self.words["line"]])
        if (letters := self.letters) is not None:
            word = renumber(ops, words["line"] >= 0)
            letters = letters.assign(line=line[letters["line"]], word=word[letters["word"]])
            letters = keep(ops, letters, letters["line"] >= 0, f"{name} letters")
        lines = keep(ops, self.lines, wanted, f"{name} lines")
        return Text(lines, keep(ops, words, words["line"] >= 0, f"{name} words"), letters)
