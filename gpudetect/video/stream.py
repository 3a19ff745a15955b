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
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gpudetect.detections import Detections, Level, check_level
from gpudetect.io.roi import Roi, check_roi
from gpudetect.threads import thread_count
from gpudetect.video.intake import Intake
from gpudetect.video.pictures import Ended, Picture
from gpudetect.video.reading import Reader
from gpudetect.video.tracking import Tracker

if TYPE_CHECKING:
    from gpudetect.backend.batcher import Batcher
    from gpudetect.model import Model
    from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

_NOMINAL_RATE = 25
"""Frames a second, for tracking images that come without times."""


class Detects(Protocol):
    """What a stream needs of a `Detector`."""

    model: Model

    def batcher(self, *, level: Level, roi: Roi | None) -> Batcher[Detections]:
        """See `Detector.batcher`."""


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
        threaded: Decode each recording on several threads. That is faster, but two readings of a
            damaged one may then differ.
    """

    detector: Detects
    inputs: Sequence[Input]
    level: Level = "line"
    roi: Roi | None = None
    stride: int = 1
    reconnect: float = inf
    images: bool = False
    threaded: bool = False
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
        """Each input's pictures in order, and then its end. Damage is logged as a warning."""
        videos: dict[Input, _Video] = {}
        with closing(self._detected()) as events:
            for event in events:
                origin = event.picture.origin if isinstance(event, Seen) else event.origin
                if origin.abandoned:
                    continue
                if isinstance(event, Ended):
                    origin.abandoned = True
                    videos.pop(origin, None)
                    if event.damage:
                        log.warning("%s: %s", origin.name, event.damage)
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

    def _detected(self) -> Generator[Seen | Ended, None, None]:
        colour = tuple(self.detector.model.settings.segment.channels) != ("grey",)
        live = sum(origin.may_be_live for origin in self.inputs)
        lanes = Reader(self.stride, self.reconnect, self.stop, self.threaded).lanes(self.inputs)
        pending: deque[Ended | tuple[Picture, Future[Future[Detections]]]] = deque()
        pictures = pixels = 0

        def has_room() -> bool:
            # No live frame is taken ahead of its turn, when it would no longer be the newest.
            return pictures < (live or inf) and batcher.has_room(pictures, pixels, ahead=not live)

        def submit(picture: Picture) -> Future[Detections]:
            return batcher.submit(picture.pixels.for_detection(colour=colour))

        with (
            self.detector.batcher(level=self.level, roi=self.roi) as batcher,
            ThreadPoolExecutor(thread_count()) as converters,
            closing(Intake(lanes, self.stop)) as intake,
        ):
            while True:
                while has_room() and (item := intake.take(wait=not pending)):
                    if isinstance(item, Ended):
                        pending.append(item)
                    else:
                        pending.append((item, converters.submit(submit, item)))
                        pictures, pixels = pictures + 1, pixels + item.pixels.area
                if not pending:
                    return
                if isinstance(oldest := pending.popleft(), Ended):
                    yield oldest
                    continue
                picture, submitted = oldest
                pictures, pixels = pictures - 1, pixels - picture.pixels.area
                event: Seen | Ended
                try:
                    event = self._seen(picture, submitted.result().result())
                except (ValueError, MemoryError) as error:
                    event = Ended.by(picture.origin, error)
                yield event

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
