"""The one path from inputs to their text, for still images and video alike."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import inf
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from gpudetect.detections import Detections, Level, check_level
from gpudetect.detector import Detector, Roi, check_roi
from gpudetect.threads import thread_count
from gpudetect.video.intake import Intake
from gpudetect.video.pictures import Ended, Picture
from gpudetect.video.reading import Reader
from gpudetect.video.tracking import Tracker

if TYPE_CHECKING:
    from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

_GPU_BATCH_PIXELS = 2**25
"""Sixteen 1080p frames."""
_GPU_THREADS = 2
"""One batch is on the device while the host prepares the next."""
_NOMINAL_RATE = 25
"""Frames a second, for tracking images that come without times."""


class Seen(NamedTuple):
    """A picture and its text."""

    picture: Picture
    found: Detections
    finished: Sequence[int] = ()
    """The tracks that can no longer go on."""


@dataclass
class _Video:
    tracker: Tracker = field(default_factory=Tracker)
    frame: int | None = None


@dataclass(frozen=True)
class Stream:
    """Reads, detects and tracks, all at once. It can be run once.

    Attributes:
        level: ``line``, ``word`` or ``char``.
        roi: The part of each picture to search, (left, top, right, bottom).
        stride: Take every Nth frame of a video.
        reconnect: For how many seconds to try again when a live source breaks.
        images: Keep each RGB picture as its result's ``image``.
    """

    detector: Detector
    inputs: Sequence[Input]
    level: Level = "line"
    roi: Roi | None = None
    stride: int = 1
    reconnect: float = inf
    images: bool = False
    stop: Event = field(default_factory=Event)
    """Set it to end the stream early, after the pictures that are being searched."""

    def __post_init__(self) -> None:
        check_level(self.level)
        check_roi(self.roi)
        if self.stride < 1:
            raise ValueError(f"stride must be 1 or more, not {self.stride}")
        if not self.reconnect >= 0:
            raise ValueError(f"reconnect must be 0 or more seconds, not {self.reconnect}")

    def detections(self) -> Generator[Detections, None, None]:
        """The results alone. The first error is raised at the end, and others are logged."""
        first = None
        with closing(self.events()) as events:
            for event in events:
                if isinstance(event, Seen):
                    yield event.found
                elif event.error:
                    first = first or event.error
                    if self.inputs != [event.origin]:
                        log.warning("%s", event.error)
        if first:
            raise first

    def events(self) -> Generator[Seen | Ended, None, None]:
        """Each input's pictures in order, and then its end."""
        videos: dict[Input, _Video] = {}
        with closing(self._searched()) as events:
            for event in events:
                origin = event.picture.origin if isinstance(event, Seen) else event.origin
                if origin.abandoned:
                    continue
                if isinstance(event, Ended):
                    origin.abandoned = True
                    videos.pop(origin, None)
                elif event.picture.frame is not None:
                    video = videos.get(origin) or videos.setdefault(origin, _Video())
                    event = self._tracked(event, event.picture.frame, video)
                yield event
        yield from map(Ended, videos)

    def _tracked(self, seen: Seen, frame: int, video: _Video) -> Seen:
        picture, dropped = seen.picture, None
        if picture.live:
            dropped = frame // self.stride
            if video.frame is not None:
                dropped = (frame - video.frame) // self.stride - 1
        video.frame = frame
        time = frame / _NOMINAL_RATE if picture.time is None else picture.time
        tracks, finished = video.tracker.update(seen.found, time)
        return Seen(picture, replace(seen.found, tracks=tracks, dropped=dropped), finished)

    def _searched(self) -> Generator[Seen | Ended, None, None]:
        gpu = self.detector.backend.name == "cuda"
        threads = _GPU_THREADS if gpu else thread_count()
        most = threads + 1
        if live := sum(origin.may_be_live for origin in self.inputs):
            # Nothing is taken ahead of its turn, when it would no longer be the newest frame.
            most = 1 if gpu else min(threads, live)
        lanes = Reader(self.stride, self.reconnect, self.stop).lanes(self.inputs)
        pending: deque[tuple[Future[list[Seen | Ended]], bool]] = deque()
        busy = 0
        with (
            ThreadPoolExecutor(threads) as pool,
            closing(Intake(lanes, _GPU_BATCH_PIXELS if gpu else 1, self.stop)) as intake,
        ):
            while True:
                while busy < most and (batch := intake.take(wait=not pending)):
                    work = any(isinstance(item, Picture) for item in batch)
                    pending.append((pool.submit(self._search, batch), work))
                    busy += work
                if not pending:
                    return
                result, work = pending.popleft()
                busy -= work
                yield from result.result()

    def _search(self, batch: Sequence[Picture | Ended]) -> list[Seen | Ended]:
        pictures = [item for item in batch if isinstance(item, Picture)]
        colour = tuple(self.detector.model.settings.segment.channels) != ("grey",)
        try:
            arrays = [picture.pixels.searched(colour=colour) for picture in pictures]
            results = iter(arrays and self.detector.batch(arrays, level=self.level, roi=self.roi))
            return [self._seen(i, next(results)) if isinstance(i, Picture) else i for i in batch]
        except (ValueError, MemoryError) as error:
            if len(batch) == 1:
                return [Ended.by(batch[0].origin, error)]
        return [event for item in batch for event in self._search([item])]

    def _seen(self, picture: Picture, found: Detections) -> Seen:
        found = replace(
            found,
            source=picture.origin.name,
            page=picture.page,
            frame=picture.frame,
            time=picture.time,
            image=picture.pixels.rgb() if self.images else None,
        )
        return Seen(picture, found)
