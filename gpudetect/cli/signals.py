"""Ending any command in good order on Ctrl-C, SIGTERM or SIGHUP.

Each of them acts as Ctrl-C does in Python: it raises `KeyboardInterrupt` in the main thread, which
unwinds the command, so that its workers are ended and its temporary files removed.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from threading import Event, Timer
from time import monotonic
from typing import Any

from gpudetect.cli.console import SIGNAL_EXIT_BASE

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGINT", "SIGTERM")]
_REPEAT_SECONDS = 1.0
"""Signals this close count as one: a closing terminal sends two, and so does ``timeout``."""
_RETRY_SECONDS = 0.05


class _Handler:
    """Each signal is firmer than the last: it sets `stop` if any, then raises, and then kills."""

    def __init__(self) -> None:
        self.stop: Event | None = None
        self.first: int | None = None
        self.unwinding = False
        self._last = -inf

    def __call__(self, number: int, _frame: object) -> None:
        if monotonic() - self._last < _REPEAT_SECONDS:
            return
        stop = None if self.first else self.stop
        self.first, self._last = self.first or number, monotonic()
        if stop:
            stop.set()
        elif not self.unwinding:
            self.unwinding = True
            raise KeyboardInterrupt
        else:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def on_unraisable(self, unraisable: Any) -> None:
        """Send the signal again if it came within a finaliser, where Python drops exceptions."""
        if unraisable.exc_type is KeyboardInterrupt and self.first:
            self.unwinding, self._last = False, -inf
            Timer(_RETRY_SECONDS, signal.raise_signal, [self.first]).start()
        else:
            sys.__unraisablehook__(unraisable)


_handler = _Handler()


@contextmanager
def ending_on_signal() -> Iterator[None]:
    """Handle the signals until the process ends. After one, the block exits with its status."""
    sys.unraisablehook = _handler.on_unraisable
    try:
        for number in _SIGNALS:
            # One that is ignored, as SIGHUP is under nohup, stays so.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _handler)
        yield
    finally:
        _handler.unwinding = True
        if _handler.first:
            sys.exit(SIGNAL_EXIT_BASE + _handler.first)


@contextmanager
def stop_on_signal(stop: Event) -> Iterator[None]:
    """Make the first signal set ``stop`` and raise nothing, for a command that can finish early."""
    _handler.stop = stop
    try:
        yield
    finally:
        _handler.stop = None
