"""Splitting a line of a text file into its leading numbers and the text after them."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import NamedTuple

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SPACES = re.compile(r"\s+")
_SEPARATORS = [re.compile(r"\s*,\s*"), re.compile(r"\s*;\s*"), _SPACES]
_QUOTED_NUMBERS = re.compile(rf'(?:"{NUMBER.pattern}"(?:\s*[,;]\s*|\s+|$))+')
_QUOTED = re.compile(r'"(.*)"[,;]*')


class Row(NamedTuple):
    """One line."""

    line: str
    separator: re.Pattern[str]
    fields: list[str]
    """The fields up to the first that is not a number."""

    @property
    def numbers(self) -> list[float]:
        """The values of `fields`."""
        return [float(field) for field in self.fields]

    @property
    def spaced(self) -> bool:
        """Whether spaces or tabs part the fields."""
        return self.separator is _SPACES

    def after(self, count: int) -> str:
        """Return the rest of the line after ``count`` fields."""
        return "".join(self.separator.split(self.line, maxsplit=count)[count:])


def split_row(line: str) -> Row:
    """Split a line at whichever separator gives the most leading numbers.

    Each number may be in quotes, or the whole line, as spreadsheets save them.
    """
    if quoted := _QUOTED_NUMBERS.match(line):
        line = quoted[0].replace('"', "") + line[quoted.end() :]
    else:
        line = unquoted(line)
    readings = [
        Row(line, separator, [*takewhile(NUMBER.fullmatch, separator.split(line))])
        for separator in _SEPARATORS
    ]
    return max(readings, key=lambda row: len(row.fields))


def unquoted(text: str) -> str:
    """Take the quotes off a field. Those inside are doubled as in CSV, or follow a backslash."""
    if not (quoted := _QUOTED.fullmatch(text)):
        return text
    doubled = '"' not in quoted[1].replace('""', "")
    return quoted[1].replace('""' if doubled else '\\"', '"')
