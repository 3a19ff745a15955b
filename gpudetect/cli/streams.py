"""Standard output and error that may be closed, full or hung up."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO

from gpudetect.io.outputs import as_output_error


def guard_standard_streams() -> None:
    """Make a failed write to standard output an `OutputError`, and ignore one to standard error.

    A pipe that its reader has closed still raises `BrokenPipeError`.
    """
    sys.stdin = sys.stdin or _placeholder(os.O_RDONLY, "r")
    # A closed output is held by a read-only file, so that results written to it are an error.
    sys.stdout = _guarded(sys.stdout or _placeholder(os.O_RDONLY, "w"), "standard output")
    sys.stderr = _guarded(sys.stderr or _placeholder(os.O_WRONLY, "w"), None)


def _placeholder(access: int, mode: str) -> Any:
    """Take the lowest closed descriptor, or an output file would, and get libraries' messages."""
    descriptor = os.open(os.devnull, access)
    os.set_inheritable(descriptor, True)
    return os.fdopen(descriptor, mode, errors="backslashreplace")


def _guarded(stream: TextIO, name: str | None) -> TextIO:
    guard: Any = _Guard(stream, name)
    return io.TextIOWrapper(guard, stream.encoding, stream.errors, write_through=True)


class _Guard(io.RawIOBase):
    """Passes each write on at once. With a ``label``, a failure raises an error that names it."""

    def __init__(self, stream: TextIO, label: str | None) -> None:
        self._stream, self._label = stream, label

    def write(self, content: Any, /) -> int:
        with as_output_error(self._label) if self._label else suppress(OSError):
            try:
                self._stream.buffer.write(content)
                self._stream.buffer.flush()
            except OSError:
                # What is left in the buffer would fail again at exit, with a traceback.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
                raise
        return len(content)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
