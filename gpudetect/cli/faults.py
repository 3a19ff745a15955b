"""Reporting what goes wrong in a run of ``detect``, and stopping it when a disk is full."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock

from gpudetect.cli.console import say
from gpudetect.io.errors import OutputError


class Faults:
    """Reports failures, from any thread. A fault of a disk sets ``stop``, and no other does.

    Attributes:
        any: Whether some input failed, or a file about it could not be written.
        disk: Whether a disk is full or has failed.
    """

    def __init__(self, stop: Event) -> None:
        self.any = self.disk = False
        self._stop, self._lock = stop, Lock()
        self._reported: set[tuple[str, str]] = set()

    def report(self, source: str, message: str) -> None:
        """Print an input's failure. Each cause is given once, though every frame may meet it."""
        cause = source, message.rpartition(": ")[2]
        with self._lock:
            self.any = True
            if cause not in self._reported:
                self._reported.add(cause)
                say(f"{source}: {message}")

    @contextmanager
    def reported_for(self, source: str) -> Iterator[None]:
        """Report an error in writing a file about this input, and go on after the block."""
        try:
            yield
        except (OutputError, MemoryError) as error:
            self.report(source, str(error) or "not enough memory")
            if type(error) is OutputError:  # Its subclasses concern one file only.
                self.disk = True
                self._stop.set()
