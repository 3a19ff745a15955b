"""Tables of columns whose length may be known only to the device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""


@dataclass(frozen=True)
class Table:
    """Named arrays of one length, of which the first ``count[0]`` rows are real.

    ``count`` is a one-element int32 array that lives beside the columns, so that a stage can
    shorten a table without asking the device how long it is. The rows past it are padding: array
    code computes on them and ignores the outcome, and primitives skip them. On the CPU there is
    no padding.
    """

    columns: dict[str, Array]
    count: Array

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def capacity(self) -> int:
        """The length of every column, padding included."""
        return len(next(iter(self.columns.values())))

    def assign(self, **columns: Array) -> Table:
        """The same rows, with columns added or replaced."""
        return Table(self.columns | columns, self.count)

    def without(self, *names: str) -> Table:
        """The same rows, less these columns."""
        return self.only(*(name for name in self.columns if name not in names))

    def only(self, *names: str) -> Table:
        """The same rows, with just these columns."""
        return Table({name: self.columns[name] for name in names}, self.count)
