"""The batcher: outcomes, batch sizes, lack of memory, cancellation and shutdown."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from gpudetect.backend import limits
from gpudetect.backend.arrays import Network
from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.backend.cuda import CudaBackend
from gpudetect.io import ImageError, load_frame
from gpudetect.io.errors import UnknownFormatError
from tests.backend.helpers import CudaError, first_pixels, plain
from tests.emulator import emulated_backend

LARGE = 200, 320
PATIENCE = 30
"""Seconds after which a test that waits for another thread fails."""


def limited(backend, frames, shape=(20, 32)):
    """The backend, with batches of this many frames."""
    backend.limit = limits.BatchLimit(frames * plain(0, shape).size)
    return backend


class Work:
    """`first_pixels`, which notes its batches, and shows their values to ``before`` first."""

    def __init__(self, before=lambda ops, values: None):
        self.before, self.batches = before, []

    def __call__(self, ops, frames):
        values = [int(frame.pixels[0, 0]) for frame in frames]
        self.batches.append(values)
        self.before(ops, values)
        return first_pixels(ops, frames)


class Gate(Work):
    """Work that stops in each batch until it is `opened`."""

    def __init__(self):
        super().__init__(self._stop)
        self._arrivals, self.opened = threading.Semaphore(0), threading.Event()

    def _stop(self, *_):
        self._arrivals.release()
        assert self.opened.wait(PATIENCE)

    def occupy(self, batcher):
        """Futures for frames that stop here, one in each of the batcher's threads."""
        futures = []
        for _ in range(batcher.backend.concurrency):
            futures.append(batcher.submit(plain(0)))
            assert self._arrivals.acquire(timeout=PATIENCE)
        return futures


def outcomes(backend, work, images):
    with Batcher(backend, load_frame, work) as batcher:
        return [future.exception() or future.result() for future in batcher.map(images)]


@pytest.fixture
def fresh(backend):
    """A backend whose limit may be changed."""
    return CudaBackend(backend.cupy) if backend.name == "cuda" else NumpyBackend()


def test_batches_are_filled_and_results_keep_their_order(fresh):
    work = Work()
    assert outcomes(limited(fresh, 3), work, map(plain, range(8))) == list(range(8))
    assert sorted(work.batches) == [[0, 1, 2], [3, 4, 5], [6, 7]]


def test_a_batch_holds_only_so_many_frames_however_small():
    work = Work()
    outcomes(NumpyBackend(), work, [plain(0, (1, 1))] * (limits.MAX_FRAMES + 1))
    assert sorted(map(len, work.batches)) == [1, limits.MAX_FRAMES]


def test_an_error_reaches_only_the_image_that_caused_it(fresh):
    def refuse(_, values):
        if 4 in values:
            raise KeyError(4)

    images = [*map(plain, range(7)), np.zeros((0, 5))]
    images[1] = b"not a picture"
    found = outcomes(fresh, Work(refuse), images)
    kinds = [each if isinstance(each, int) else type(each) for each in found]
    assert kinds == [0, UnknownFormatError, 2, 3, KeyError, 5, 6, ImageError]


def test_work_that_loses_a_result_is_an_error_and_no_hang():
    (error,) = outcomes(emulated_backend(), lambda ops, frames: [], [plain(1)])
    assert isinstance(error, ValueError)


def test_one_image_runs_on_the_calling_thread(fresh):
    threads = []
    batcher = Batcher(fresh, load_frame, Work(lambda *_: threads.append(threading.get_ident())))
    assert batcher.run(plain(7)) == 7
    assert threads == [threading.get_ident()]
    with pytest.raises(ImageError):
        batcher.run(b"not a picture")


def test_an_endless_source_is_read_only_a_few_batches_ahead():
    backend, read = limited(emulated_backend(), 2), []

    def images():
        while True:
            read.append(None)
            yield plain(len(read))

    with Batcher(backend, load_frame, Work()) as batcher:
        for value, future in zip(range(1, 20), batcher.map(images()), strict=False):
            assert future.result() == value
            assert len(read) - value < 2 * (backend.concurrency + 1)


def test_images_that_wait_share_a_batch_and_may_be_cancelled():
    gate = Gate()
    with Batcher(emulated_backend(), load_frame, gate) as batcher:
        running = gate.occupy(batcher)
        waiting = [batcher.submit(plain(value)) for value in (1, 2, 3)]
        assert (running[0].cancel(), waiting[1].cancel()) == (False, True)
        gate.opened.set()
        assert [future.result(PATIENCE) for future in waiting[::2]] == [1, 3]
    assert gate.batches == [[0], [0], [1, 3]]


def test_leaving_finishes_what_has_begun_and_cancels_the_rest(monkeypatch):
    gate, shutdown = Gate(), ThreadPoolExecutor.shutdown

    def open_and_shut_down(threads, **options):
        gate.opened.set()
        shutdown(threads, **options)

    monkeypatch.setattr(ThreadPoolExecutor, "shutdown", open_and_shut_down)
    before = set(threading.enumerate())
    with Batcher(emulated_backend(), load_frame, gate) as batcher:
        running, waiting = gate.occupy(batcher), batcher.submit(plain(1))
    assert [future.result(0) for future in running] == [0, 0]
    assert waiting.cancelled()
    assert wait([waiting], 0).done, "a thread that waits for it would never wake"
    assert not [t for t in set(threading.enumerate()) - before if "gpudetect-batch" in t.name]
    with pytest.raises(RuntimeError, match="shutdown"):
        batcher.submit(plain(2))


def test_many_threads_may_submit(fresh):
    with Batcher(fresh, load_frame, Work()) as batcher, ThreadPoolExecutor(4) as clients:
        found = clients.map(lambda value: batcher.submit(plain(value)).result(PATIENCE), range(20))
        assert list(found) == list(range(20))


def test_a_lack_of_memory_shrinks_the_batch_for_a_while(monkeypatch):
    backend = limited(emulated_backend(), 12, LARGE)
    backend.concurrency, heap = 1, backend.cupy.heap

    def sizes(count):
        work, images = Work(), [plain(value, LARGE) for value in range(count)]
        assert outcomes(backend, work, images) == list(range(count))
        return list(map(len, work.batches))

    sizes(4)
    heap.limit = heap.peak
    assert sizes(12) == [12, 6, 3, 3, 6, 3, 3]
    assert sizes(6) == [3, 3]
    heap.limit = np.inf
    monkeypatch.setattr(limits, "_BATCHES_TO_RECOVER", 1)
    assert sizes(33) == [3, 6, 12, 12]


@pytest.mark.parametrize(
    ("error", "shrinks"),
    [
        (CudaError(1, "CUBLAS_STATUS_NOT_INITIALIZED"), True),
        (CudaError(3, "CUBLAS_STATUS_ALLOC_FAILED"), True),
        (CudaError(13, "CUBLAS_STATUS_EXECUTION_FAILED"), False),
        (CudaError(1, "cudaErrorInvalidValue"), False),
    ],
    ids=str,
)
def test_a_lack_of_memory_in_cublas_shrinks_the_batch_too(error, shrinks):
    backend, layer = limited(emulated_backend(), 4), Network((np.ones((2, 1), np.float32),))

    def multiply(ops, values):
        backend.cupy.cublas_error = error if len(values) > 2 else None
        ops.product(ops.upload(np.ones((1, 1), np.float32)), layer)

    assert outcomes(backend, Work(multiply), map(plain, range(4))) == [0, 1, 2, 3]
    assert backend.limit.pixels == (2 if shrinks else 4) * plain(0).size


def test_a_lone_frame_is_tried_again_once_no_other_batch_takes_memory():
    other_began, failed, retried, freed = (threading.Event() for _ in range(4))

    def before(_, values):
        if values == [1]:
            other_began.set()
            assert failed.wait(PATIENCE)
            retried.wait(0.2)  # Time enough for a retry that does not wait for this batch.
            freed.set()
        elif not freed.is_set():
            (retried if failed.is_set() else failed).set()
            raise MemoryError

    with Batcher(emulated_backend(), load_frame, work := Work(before)) as batcher:
        other = batcher.submit(plain(1))
        assert other_began.wait(PATIENCE)
        lone = batcher.submit(plain(2))
        assert (other.result(PATIENCE), lone.result(PATIENCE)) == (1, 2)
    assert work.batches == [[1], [2], [2]]


def test_an_image_that_cannot_fit_is_named_and_holds_no_memory():
    backend = emulated_backend()
    backend.cupy.heap.limit = 100_000
    first, error, last = outcomes(backend, Work(), [plain(1), plain(2, LARGE), plain(3)])
    assert (first, last) == (1, 3)
    with pytest.raises(MemoryError, match=r"a 320x200 image does not fit .*GPU 0"):
        raise error
    assert backend.cupy.heap.used == 0
