"""Where the pictures of all sources wait for the detector."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import closing
from threading import Condition, Event, Thread
from time import monotonic

from gpudetect.threads import JOIN_TIMEOUT
from gpudetect.video.pictures import Ended, Picture
from gpudetect.video.reading import Lane

_POLL = 0.1
_PICTURES_AHEAD, _PIXELS_AHEAD = 10, 2**23
"""Either is enough to even out a decoder's bursts. The pixels are four 1080p frames."""


class Intake:
    """Runs each lane on a thread. A lane of files waits for room, and a live one drops frames."""

    def __init__(self, lanes: Sequence[Lane], stop: Event) -> None:
        self._stop = stop
        self._change, self._running = Condition(), len(lanes)
        self._error: BaseException | None = None
        self._queues: deque[deque[Picture | Ended]] = deque(deque() for _ in lanes)
        self._threads = [
            Thread(target=self._fill, args=pair, daemon=True)
            for pair in zip(lanes, self._queues, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def take(self, *, wait: bool) -> Picture | Ended | None:
        """What is waiting in the next lane that has anything. After a wait, None means the end."""
        item = None
        with self._change:
            while wait and self._running and not any(self._queues) and not self._error:
                if self._stop.is_set():
                    break
                self._change.wait(_POLL)
            while item is None and any(self._queues) and not self._stop.is_set():
                if queue := self._queues[0]:
                    item = queue.popleft()
                self._queues.rotate(-1)
            self._change.notify_all()
        if self._error and wait and item is None:
            raise self._error
        return item

    def close(self) -> None:
        """End the lanes."""
        self._stop.set()
        with self._change:
            self._change.notify_all()
        deadline = monotonic() + JOIN_TIMEOUT
        for thread in self._threads:
            thread.join(max(deadline - monotonic(), 0))

    def _fill(self, lane: Lane, queue: deque[Picture | Ended]) -> None:
        try:
            with closing(lane):
                for item in lane:
                    if not self._put(item, queue):
                        return
        except BaseException as error:
            self._error = error
        finally:
            with self._change:
                self._running -= 1
                self._change.notify_all()

    def _put(self, item: Picture | Ended, queue: deque[Picture | Ended]) -> bool:
        """Whether more is wanted."""
        with self._change:
            if isinstance(item, Picture) and item.live:
                if queue and queue[-1].origin is item.origin:
                    queue.pop()
            else:
                self._change.wait_for(lambda: self._stop.is_set() or not self._full(queue))
            if self._stop.is_set() or self._error:
                return False
            queue.append(item)
            self._change.notify_all()
        return True

    def _full(self, queue: deque[Picture | Ended]) -> bool:
        return len(queue) >= _PICTURES_AHEAD or sum(map(_area, queue)) >= _PIXELS_AHEAD


def _area(item: Picture | Ended) -> int:
    return item.pixels.area if isinstance(item, Picture) else 0
