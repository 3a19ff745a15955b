"""The messages between the driver and the workers: `Item` goes out, and `Done` comes back."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from gpudetect.archives.faults import Cause
from gpudetect.writers.records import jsonl
from gpudetect.writers.results import Failure, Outcome, Result

MAX_BYTES = 2**31
"""The largest remote file or archive member that is read, since each is held in memory whole."""


class Kind(IntEnum):
    """Where an input's bytes are: in a file of its own, or in an archive."""

    FILE = 0
    TAR = 1
    ZIP = 2
    STREAM = 3
    """A member of a tar that can only be read from its start, as a compressed one."""
    ARCHIVE = 4
    """A tar or zip whose members are still to be listed."""
    LISTED = 5
    """No input, but word that a folder or an archive has been listed to its end."""


class Item(NamedTuple):
    """One input: an image file, a member of an archive, or an archive still to be listed."""

    name: str
    """The ``source`` of its records, and its identity from one run to the next."""
    path: str
    """The path or URL of the file that holds it. Unlike `name`, it may contain credentials."""
    kind: Kind = Kind.FILE
    offset: int = 0
    """Where a tar's member starts, or the position of a zip's member in its directory."""
    size: int = 0
    error: str | None = None
    """Why it cannot be read, if that is known already."""
    cause: Cause = Cause.INPUT
    """What that error is due to."""
    data: bytes | None = None
    """Its bytes, if the driver has read them."""

    def failing(self, error: str, cause: Cause = Cause.INPUT) -> Item:
        """Return a copy that is marked as unreadable, with this reason."""
        return self._replace(error=error, cause=cause, data=None)

    def sized(self, size: int) -> Item:
        """Return a copy with this size, or one marked as unreadable if it is over `MAX_BYTES`."""
        if size > MAX_BYTES:
            return self.failing(f"{size} bytes is over the limit of {MAX_BYTES // 2**30} GiB")
        return self._replace(size=size)


class Done(NamedTuple):
    """A finished input's records, as JSON lines, with their counts. They are stored all or none."""

    name: str
    lines: str
    images: int
    with_text: int
    error: str | None
    cause: Cause = Cause.INPUT
    """What the error is due to."""

    @classmethod
    def of(cls, name: str, outcomes: Sequence[Outcome], cause: Cause = Cause.INPUT) -> Done:
        """Build the records from the results of an input's pages, and its failure if it had one."""
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        with_text = sum(len(result.found) > 0 for result in results)
        error = next((outcome.error for outcome in outcomes if isinstance(outcome, Failure)), None)
        return cls(name, "".join(jsonl(outcomes)), len(results), with_text, error, cause)

    @classmethod
    def failure(cls, name: str, error: str, cause: Cause = Cause.INPUT) -> Done:
        """Build the error record of an input that gave no result."""
        return cls.of(name, [Failure(name, error)], cause)
