"""The one batcher: submit an image, and get its result or its error."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from threading import Lock, Semaphore
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Backend, Primitives

R = TypeVar("R")

_PIXELS_IN_FLIGHT = 2**25
"""Past this, frames are large enough to keep every core busy one at a time."""
_NOTHING = Frame(np.zeros((0, 0), np.uint8))
"""Stands for an image that could not be loaded."""


class _Request(NamedTuple):
    frame: Frame
    future: Future


class Batcher(Generic[R]):
    """Gathers images into batches, and runs as many at once as suits the backend.

    An image's outcome does not depend on the others in its batch. A batch that fails is run again
    in halves, so that an error reaches only the image that caused it. One that runs out of memory
    also makes later batches smaller. Any number of threads may submit images.

    Args:
        backend: Where the batches run.
        load: Takes an image, and returns it as a frame. It runs on the thread that submits.
        work: Takes the primitives and a batch's frames, and returns a result for each frame.
    """

    def __init__(
        self,
        backend: Backend,
        load: Callable[[Any], Frame],
        work: Callable[[Primitives, Sequence[Frame]], list[R]],
    ) -> None:
        self.backend, self._load, self._work = backend, load, work
        self._concurrency = backend.concurrency
        self._threads = ThreadPoolExecutor(self._concurrency, "gpudetect-batch")
        self._waiting: deque[_Request] = deque()
        self._slots = Semaphore(self._concurrency)
        self._taking, self._clearing = Lock(), Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Finish the batches that have begun, and cancel the images that are still waiting."""
        self._closed = True
        self._threads.shutdown()

    def run(self, image: Any) -> R:
        """One image's result, worked out on the calling thread."""
        request = self._request(image)
        self._run([request])
        return request.future.result()

    def submit(self, image: Any) -> Future[R]:
        """Start on an image at once if the backend is free, else batch it with those that wait."""
        request = self._request(image)
        self._waiting.append(request)
        self._threads.submit(self._run_waiting)
        return request.future

    def map(self, images: Iterable[Any]) -> Iterator[Future[R]]:
        """Each image's finished future, in order. Batches are filled, and only a few are held."""
        requests = map(self._request, images)
        in_flight: deque[list[_Request]] = deque()
        while batch := self._fill(requests):
            if self._concurrency == 1:
                self._run(batch)
            else:
                self._threads.submit(self._run, batch)
            in_flight.append(batch)
            del batch  # It would hold its frames while the next ones are decoded.
            while in_flight and (
                in_flight[0][-1].future.done()
                or not self.has_room(sum(map(len, in_flight)), sum(map(_pixels, in_flight)))
            ):
                yield from _finished(in_flight.popleft())
        while in_flight:
            yield from _finished(in_flight.popleft())

    def has_room(self, images: int, pixels: int, *, ahead: int = 1) -> bool:
        """Whether a caller with this much unfinished should submit more, to keep the backend busy.

        That is so until ``ahead`` batches wait behind those that run.
        """
        limit, batches = self.backend.limit, self._concurrency + ahead
        if pixels >= max(_PIXELS_IN_FLIGHT, self._concurrency * limit.pixels):
            return False
        return images < batches or not limit.is_reached(images // batches, pixels // batches)

    def _request(self, image: Any) -> _Request:
        future: Future[R] = Future()
        try:
            return _Request(self.backend.accept(self._load(image)), future)
        except Exception as error:
            future.set_exception(error)
            return _Request(_NOTHING, future)

    def _fill(self, requests: Iterator[_Request]) -> list[_Request]:
        """The next requests, until the batch is full or there are no more."""
        batch, pixels = [], 0
        for request in requests:
            batch.append(request)
            pixels += request.frame.area
            if self.backend.limit.is_reached(len(batch), pixels):
                break
        return batch

    def _run_waiting(self) -> None:
        with self._taking:
            batch = self._fill(self._waiting.popleft() for _ in range(len(self._waiting)))
        self._run(batch)

    def _run(self, batch: list[_Request]) -> None:
        loaded = [request for request in batch if request.frame is not _NOTHING]
        if self._closed:
            for request in loaded:
                request.future.cancel()
        # This also wakes whoever waits for a cancelled future, which `cancel` alone does not.
        if batch := [each for each in loaded if each.future.set_running_or_notify_cancel()]:
            self._settle(batch)

    def _settle(self, batch: list[_Request]) -> None:
        """Give every request its result or its error."""
        name = self.backend.name
        error = self._attempt(batch, self._slots)
        if error is None:
            return
        if len(batch) > 1:
            if isinstance(error, MemoryError):
                self.backend.limit.ran_out_of_memory(_pixels(batch))
            del error  # Its traceback holds the batch's arrays.
            self._settle(batch[: len(batch) // 2])
            self._settle(batch[len(batch) // 2 :])
            return
        if isinstance(error, MemoryError):
            del error
            if (error := self._attempt(batch, self._every_slot())) is None:
                return
        self.backend.report_failure(error)
        if self.backend.name != name:
            self._settle(batch)
        else:
            batch[0].future.set_exception(_explained(error, batch[0].frame))

    def _attempt(self, batch: list[_Request], slot: AbstractContextManager) -> Exception | None:
        frames = [request.frame for request in batch]
        try:
            with slot:
                results = self.backend.run(lambda ops: self._work(ops, frames))
            outcomes = list(zip(batch, results, strict=True))
        except Exception as error:
            return error
        self.backend.limit.succeeded()
        for request, result in outcomes:
            request.future.set_result(result)
        return None

    def _every_slot(self) -> ExitStack:
        """Wait until no other batch runs, and so takes memory, and keep it so."""
        with self._clearing, ExitStack() as slots:
            for _ in range(self._concurrency):
                slots.enter_context(self._slots)
            return slots.pop_all()


def _pixels(batch: list[_Request]) -> int:
    return sum(request.frame.area for request in batch)


def _finished(batch: list[_Request]) -> list[Future]:
    futures = [request.future for request in batch]
    wait(futures)
    return futures


def _explained(error: Exception, frame: Frame) -> Exception:
    if not isinstance(error, MemoryError):
        return error
    height, width = frame.pixels.shape[:2]
    return MemoryError(f"a {width}x{height} image does not fit in memory ({error})")
