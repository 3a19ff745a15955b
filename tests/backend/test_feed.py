"""How frames reach the device: overlap, pinned memory, streams, devices and a lack of memory."""

import sys

import numpy as np
import pytest

from gpudetect import BackendError, Detector
from gpudetect import backend as backends
from gpudetect.backend.cuda import CudaBackend, feed
from gpudetect.io import load_frame
from gpudetect.backend.planes import Frame
from gpudetect.table import Table
from tests.backend.helpers import bright_pixels, count_of, firsts, plain
from tests.emulator import StandIn, emulated_backend

LARGE = 200, 320


def in_pairs(backend):
    backend.limit.pixels = 2 * plain(0).pixels.size
    return backend


def pinned(cupy, value):
    pixels = np.frombuffer(cupy.cuda.alloc_pinned_memory(20 * 32), np.uint8, 20 * 32)
    pixels[:] = value
    return Frame(pixels.reshape(20, 32))


def test_frames_from_anywhere_keep_their_order(cuda_backend):
    cupy = cuda_backend.cupy
    on_device = Frame(cupy.asarray(plain(3).pixels))
    frames = [plain(1), pinned(cupy, 2), on_device, plain(4), pinned(cupy, 5)]
    batches = list(in_pairs(CudaBackend(cupy)).run_batches(bright_pixels, frames))
    assert firsts(batches) == [[1, 2], [3, 4], [5]]
    assert [count for count, _ in batches] == [2, 2, 1]


def test_the_next_batch_goes_up_before_the_last_is_waited_for():
    backend, log = in_pairs(emulated_backend()), []
    cupy = backend.cupy
    cupy.synchronisations = 0

    def work(ops, frames):
        log.append(("queue", cupy.synchronisations))
        return bright_pixels(ops, frames)

    def postpone(action, real=backend.device.copy_stream.postpone):
        log.append(("upload", cupy.synchronisations))
        real(action)

    backend.device.copy_stream.postpone = postpone
    batches = backend.run_batches(work, map(plain, range(6)))
    while next(batches, None):
        log.append(("unpack", cupy.synchronisations))
    assert log == [
        *(("upload", 0), ("queue", 0), ("upload", 0)),
        *(("queue", 1), ("unpack", 1), ("upload", 1)),
        *(("queue", 2), ("unpack", 2), ("unpack", 3)),
    ]


def test_pinned_frames_are_not_staged():
    backend = emulated_backend()
    frames = [pinned(backend.cupy, value) for value in range(8)]
    backend.cupy.pinned.staged = 0
    assert list(backend.run_batches(lambda ops, frames: {}, frames)) == [(8, {})]
    assert backend.cupy.pinned.staged < frames[0].pixels.size


def test_padding_is_not_downloaded():
    backend = emulated_backend()
    backend.run(lambda ops: {"": Table({"": ops.xp.arange(10**5)}, count_of(ops, range(10)))})
    assert 70 < backend.cupy.pinned.downloaded <= 10 * 8 + 4


def test_frames_before_a_bad_one_are_finished():
    def frames():
        yield from map(plain, range(3))
        raise MemoryError("the decoder's own")

    batches = in_pairs(emulated_backend()).run_batches(bright_pixels, frames())
    assert firsts([next(batches), next(batches)]) == [[0, 1], [2]]
    with pytest.raises(MemoryError, match="the decoder's own"):
        next(batches)


def test_an_abandoned_feed_waits_for_its_work(cuda_backend):
    backend = in_pairs(CudaBackend(cuda_backend.cupy))
    batches = backend.run_batches(bright_pixels, map(plain, range(9)))
    next(batches)
    batches.close()
    assert firsts(backend.run_batches(bright_pixels, [plain(7)])) == [[7]]


def test_a_lack_of_memory_shrinks_the_batch_for_a_while(monkeypatch):
    backend, frames = emulated_backend(), [plain(value, LARGE) for value in range(12)]
    heap, attempts = backend.cupy.heap, []

    def work(ops, batch):
        attempts.append(len(batch))
        return bright_pixels(ops, batch)

    def run(frames):
        attempts.clear()
        return firsts(backend.run_batches(work, frames))

    run(frames[:4])
    heap.limit = heap.peak
    batches = run(frames)
    assert [value for batch in batches for value in batch] == list(range(12))
    assert max(map(len, batches)) == 3
    assert run(frames[:6]) == [[0, 1, 2], [3, 4, 5]]
    assert attempts == [3, 3]

    heap.limit = np.inf
    monkeypatch.setattr(feed, "_BATCHES_TO_RECOVER", 1)
    run(frames[:1])
    assert run(frames[:6]) == [[0, 1, 2, 3, 4, 5]]


def test_a_busy_image_does_not_take_the_memory_of_the_next():
    backend = emulated_backend()
    list(backend.run_batches(bright_pixels, [plain(0, LARGE)]))
    enough = backend.cupy.heap.peak
    list(backend.run_batches(bright_pixels, [plain(255, LARGE)]))
    backend.cupy.heap.limit = enough
    assert firsts(backend.run_batches(bright_pixels, [plain(9, LARGE)])) == [[9]]


def test_an_image_that_cannot_fit_is_named():
    backend = emulated_backend()
    backend.cupy.heap.limit = 100_000
    batches = backend.run_batches(bright_pixels, [plain(1), plain(2, LARGE)])
    assert firsts([next(batches)]) == [[1]]
    with pytest.raises(MemoryError, match=r"a 320x200 image does not fit .* GPU 0"):
        next(batches)
    assert backend.cupy.heap.used == 0


class Tensor:
    """Another library's array, which is still being written on that library's stream."""

    def __init__(self, cupy, pixels):
        self._stream = cupy.cuda.Stream(non_blocking=True)
        with self._stream:
            self._array = cupy.asarray(pixels)
        self.__dlpack_device__ = self._array.__dlpack_device__

    def __dlpack__(self, **options):
        with self._stream:
            return self._array.__dlpack__(**options)


def test_work_follows_the_stream_that_made_each_array(cuda_backend, monkeypatch):
    cupy = cuda_backend.cupy
    monkeypatch.setitem(sys.modules, "cupy", cupy)

    def frames():
        yield load_frame(Tensor(cupy, plain(1).pixels))
        for value in (2, 3):
            with cupy.cuda.Stream(non_blocking=True):
                yield load_frame(cupy.asarray(plain(value).pixels))

    assert firsts(cuda_backend.run_batches(bright_pixels, frames())) == [[1, 2, 3]]


@pytest.mark.parametrize("graphs", [False, True])
def test_arrays_come_over_from_another_device(cuda_backend, monkeypatch, graphs):
    cupy = StandIn(devices=2) if isinstance(cuda_backend.cupy, StandIn) else cuda_backend.cupy
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for ours, theirs in ((0, 1), (1, 0)):
        backend = CudaBackend(cupy, device=ours, graphs=graphs)
        for value in range(1, 6):
            with cupy.cuda.Device(theirs):
                strided = cupy.asarray(plain(2 * value).pixels)[:, ::2]
            frames = [load_frame(strided)]
            with cupy.cuda.Device(theirs):
                frames += [load_frame(cupy.asarray(plain(value).pixels)), plain(9)]
            assert firsts(backend.run_batches(bright_pixels, frames)) == [[2 * value, value, 9]]
        assert not graphs or backend.runner.replays == 2
        found = backend.run(lambda ops, frames=frames: bright_pixels(ops, frames))
        assert found["first"][""].tolist() == [10, 5, 9]
        assert cupy.cuda.runtime.getDevice() == 0


def test_the_name_chooses_the_device_and_the_environment_graphs(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", StandIn(devices=2))
    monkeypatch.setattr(backends, "_open", backends._open.__wrapped__)
    monkeypatch.delenv("GPUDETECT_CUDA_GRAPHS", raising=False)
    assert Detector(backend="cuda:1").backend.describe() == "GPU 1: Emulated GPU, sm_00, 8 GiB"
    monkeypatch.setenv("GPUDETECT_CUDA_GRAPHS", "1")
    assert Detector(backend="cuda").backend.describe().endswith("CUDA graphs")
    with pytest.raises(BackendError, match="device 2 does not work: the devices here are 0, 1"):
        backends.choose("cuda:2")
    with pytest.raises(BackendError, match="must be one of"):
        backends.choose("cuda:-1")
