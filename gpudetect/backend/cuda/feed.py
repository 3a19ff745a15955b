"""Keeps the device fed: a batch goes up while the last is computed, in sizes that fit."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

from gpudetect.backend.batches import Tables, Work, gathered, pixels_of
from gpudetect.backend.cuda.capacities import Capacities
from gpudetect.backend.cuda.inbound import Handed, Inbound, hand_over
from gpudetect.backend.cuda.run import Runner
from gpudetect.planes import Frame

_MOST_PIXELS = 2**26
_BYTES_A_PIXEL = 512
"""A generous allowance, which leaves most of the device to others."""
_BATCHES_TO_RECOVER = 100
_ALLOCATION_FAILED = 2
"""The status that CUDA's runtime and its driver both give when they have no memory."""


class BatchLimit:
    """The pixels at which a batch closes: as many as fit, since launches cost the same for any."""

    def __init__(self, memory: int) -> None:
        self.pixels = self._most = min(memory // _BYTES_A_PIXEL, _MOST_PIXELS)
        self._successes = 0

    def failed(self, pixels: int) -> None:
        """Take note that a batch of this size ran out of memory."""
        self.pixels, self._successes = max(min(self.pixels, pixels // 2), 1), 0

    def succeeded(self) -> None:
        """Grow again now and then, since whatever took the memory may have gone."""
        self._successes += 1
        if self._successes % _BATCHES_TO_RECOVER == 0:
            self.pixels = min(2 * self.pixels, self._most)


class Feed:
    """Yields each batch's number of frames and its tables. It works on the current stream."""

    def __init__(
        self, runner: Runner, limit: BatchLimit, work: Work, frames: Iterable[Frame]
    ) -> None:
        self._runner, self._device, self._limit, self._work = runner, runner.device, limit, work
        self._stream = runner.device.current_stream()
        self._batches = gathered(self._taken(frames), _pixels, lambda: limit.pixels)
        self._unfinished: deque[list[Handed]] = deque()
        self._source_error: Exception | None = None

    def __iter__(self) -> Iterator[tuple[int, Tables]]:
        while True:
            try:
                yield from self._overlapped()
                break
            except Exception as error:
                if not _out_of_memory(error):
                    raise
            # The error is gone by now, and with it the arrays that its traceback held.
            self._runner.release()
            self._limit.failed(max(sum(map(_pixels, batch)) for batch in self._unfinished))
            while self._unfinished:
                yield from self._in_halves(self._unfinished.popleft())
        if self._source_error:
            raise self._source_error

    def _taken(self, frames: Iterable[Frame]) -> Iterator[Handed]:
        """The frames up to one that fails, whose error must not pass for the device's."""
        try:
            for frame in frames:
                yield hand_over(self._device, frame)
        except Exception as error:
            self._source_error = error

    def _overlapped(self) -> Iterator[tuple[int, Tables]]:
        """The device computes one batch while the host sends the next and unpacks the last."""
        working_on, stream = self._device.working_on, self._stream
        running = finish = tables = None
        try:
            while (following := self._send()) or running:
                with working_on(stream):
                    tables = finish().tables if finish else None
                    running, finish = following, None
                    if running:
                        finish = self._runner.start(self._work, running.receive())
                if tables is not None:
                    self._limit.succeeded()
                    yield len(self._unfinished.popleft()), tables
        except BaseException:
            self._device.drain(stream)
            raise

    def _send(self) -> Inbound | None:
        # The caller's code runs here, so it must find its own device and stream current.
        if (batch := next(self._batches, None)) is None:
            return None
        self._unfinished.append(batch)
        with self._device.working_on(self._stream):
            return Inbound(self._device, batch)

    def _in_halves(self, batch: list[Handed]) -> Iterator[tuple[int, Tables]]:
        """Redo a batch that ran out of memory, in parts and with nothing beside them."""
        if len(batch) == 1:
            yield 1, self._alone(batch[0])
            return
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            if (tables := self._attempt(self._runner, half)) is None:
                self._limit.failed(sum(map(_pixels, half)))
                yield from self._in_halves(half)
            else:
                yield len(half), tables

    def _alone(self, handed: Handed) -> Tables:
        """One frame, with tables no larger than it needs, whatever earlier frames needed."""
        lean = Runner(self._device, Capacities(lean=True))
        if (tables := self._attempt(lean, [handed])) is None:
            height, width = handed.frame.pixels.shape[:2]
            raise MemoryError(
                f"a {width}x{height} image does not fit in the free memory of GPU "
                f"{self._device.id}: search it by regions, or use the numpy backend"
            )
        return tables

    def _attempt(self, runner: Runner, batch: list[Handed]) -> Tables | None:
        try:
            with self._device.working_on(self._stream):
                inbound = Inbound(self._device, batch)
                return runner.start(self._work, inbound.receive())().tables
        except Exception as error:
            if not _out_of_memory(error):
                raise
        return None


def _pixels(handed: Handed) -> int:
    return pixels_of(handed.frame)


def _out_of_memory(error: Exception) -> bool:
    """CuPy's pool raises a `MemoryError`. Pinning memory and loading kernels give a status."""
    return isinstance(error, MemoryError) or getattr(error, "status", None) == _ALLOCATION_FAILED
