"""What passes between the driver and the workers: inputs out, and records back."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from gpudetect.io.writers.records import jsonl
from gpudetect.io.writers.results import Failure, Outcome, Result

MAX_BYTES = 2**31
"""An object or a member of an archive is held in memory whole, so a larger one is refused."""


class Kind(IntEnum):
    """How an input's bytes are reached."""

    FILE = 0
    TAR = 1
    ZIP = 2
    STREAM = 3
    """In a compressed tar, which can only be read from its start."""
    ARCHIVE = 4
    """A tar or zip whose members are still to be listed."""


class Item(NamedTuple):
    """One input."""

    name: str
    """The ``source`` of its records, and its identity from one run to the next."""
    path: str
    """The path or URL of the file that holds it. It may have credentials, which `name` has not."""
    kind: Kind = Kind.FILE
    offset: int = 0
    """Where a tar's member starts, or the position of a zip's member in its directory."""
    size: int = 0
    error: str | None = None
    """Why it cannot be read, if that is known already."""
    data: bytes | None = None

    def failing(self, error: str) -> Item:
        """The same input, known to be unreadable."""
        return self._replace(error=error, data=None)

    def sized(self, size: int) -> Item:
        """The same input with its size, or refused for it."""
        if size > MAX_BYTES:
            return self.failing(f"{size} bytes is over the limit of {MAX_BYTES // 2**30} GiB")
        return self._replace(size=size)


class Done(NamedTuple):
    """All the records of one input. They are stored together, or not at all."""

    name: str
    lines: str
    images: int
    with_text: int
    error: str | None

    @classmethod
    def of(cls, name: str, outcomes: Sequence[Outcome]) -> Done:
        """The records for an input's pages, and for the failure that may end them."""
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        with_text = sum(len(result.found) > 0 for result in results)
        error = next((outcome.error for outcome in outcomes if isinstance(outcome, Failure)), None)
        return cls(name, "".join(jsonl(outcomes)), len(results), with_text, error)

    @classmethod
    def failure(cls, name: str, error: str) -> Done:
        """The record of an input that gave nothing."""
        return cls.of(name, [Failure(name, error)])
