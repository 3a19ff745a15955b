"""Writing a format that is one file, as its parts come."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

_ENDING_BYTES_PER_PART = 2**14
"""The most that rewriting the ending may cost, on average. COCO's ending lists every image."""


class Document(NamedTuple):
    """A file's text: its head, a part for each picture, and an ending for the parts so far."""

    head: str
    parts: Iterable[str]
    ending: Callable[[], str] = str


def stream(document: Document, write: Callable[[bytes], object]) -> None:
    """Write the document from start to end, as a pipe needs."""
    write(document.head.encode())
    for part in document.parts:
        write(part.encode())
    write(document.ending().encode())


def keep_complete(document: Document, append: Callable[[bytes, bytes], object]) -> None:
    """Write each part with the ending, so that the file can be read whenever the run is cut off.

    ``append`` is `RecordFile.append`.
    """
    pending, ending = [document.head], b""
    for part in document.parts:
        pending.append(part)
        if len(pending) * _ENDING_BYTES_PER_PART >= len(ending):
            ending = document.ending().encode()
            append("".join(pending).encode(), ending)
            pending.clear()
    append("".join(pending).encode(), document.ending().encode())
