"""Showing progress through images and videos, with the frame rate."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING

from gpudetect.cli.console import new_bar

if TYPE_CHECKING:
    from rich.progress import Progress

    from gpudetect.video.sources import Input


@dataclass
class _FrameCount:
    frames: int = 0
    dropped: int | None = None
    share: float = 0.0
    first: float = field(default_factory=monotonic)

    def add(self, share: float, dropped: int | None) -> None:
        self.frames, self.share = self.frames + 1, share
        if dropped is not None:
            self.dropped = (self.dropped or 0) + dropped

    def __str__(self) -> str:
        if self.frames == 1:
            return "1 frame"
        rate = (self.frames - 1) / max(monotonic() - self.first, 1e-3)
        dropped = "" if self.dropped is None else f", {self.dropped} dropped"
        return f"{self.frames} frames, {rate:.1f} frames/s{dropped}"


class ProgressMeter:
    """Counts frames and inputs, and shows them on a bar if it has one."""

    def __init__(self, bar: Progress | None, inputs: int) -> None:
        self._bar, self._inputs, self._ended = bar, inputs, 0
        self._videos: dict[Input, _FrameCount] = {}
        self._all: _FrameCount | None = None

    def frame(self, origin: Input, share: float, dropped: int | None = None) -> None:
        """Count a frame. ``share`` is how much of its video is done."""
        self._all = self._all or _FrameCount()
        self._all.add(share, dropped)
        self._videos.setdefault(origin, _FrameCount()).add(share, dropped)
        self._show()

    def end(self, origin: Input) -> str | None:
        """Count an input as done. For a video, return a summary of its frames, rate and drops."""
        self._ended += 1
        count = self._videos.pop(origin, None)
        self._show()
        return str(count) if count else None

    def _show(self) -> None:
        if self._bar:
            done = self._ended + sum(count.share for count in self._videos.values())
            note = f"{self._ended}/{self._inputs}" + (f", {self._all}" if self._all else "")
            self._bar.update(self._bar.task_ids[0], completed=done, note=note)


@contextmanager
def progress_meter(
    label: str, inputs: Sequence[Input], *, shown: bool = True
) -> Iterator[ProgressMeter]:
    """Yield a meter.

    It has a bar if there are several pictures and standard error is a terminal.
    """
    several = len(inputs) > 1 or any(origin.kind != "image" for origin in inputs)
    if not (shown and several and sys.stderr.isatty()):
        yield ProgressMeter(None, len(inputs))
        return
    with new_bar("{task.fields[note]}") as bar:
        live = any(origin.may_be_live for origin in inputs)
        bar.add_task(label, total=None if live else len(inputs), note="")
        yield ProgressMeter(bar, len(inputs))
