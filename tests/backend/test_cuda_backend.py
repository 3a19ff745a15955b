"""What is particular to the CUDA backend: how frames reach it, and what it does with memory."""

import gc
import sys
import weakref

import numpy as np
import pytest

from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cpu import CPU
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.backend.protocol import Toggle
from gpudetect.io import load_frame
from tests.backend.helpers import CudaError, fetch, first_pixels, pack, plain, unpack
from tests.emulator import StandIn, emulated_backend


@pytest.fixture
def cupy(cuda_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda_backend.cupy)
    return cuda_backend.cupy


def pinned(cupy, image):
    pixels = np.frombuffer(cupy.cuda.alloc_pinned_memory(image.size), np.uint8, image.size)
    pixels[:] = image.ravel()
    return pixels.reshape(image.shape)


def first_pixels_of(backend, images):
    """Through a batcher, whose threads have other current streams than the caller's."""
    with Batcher(backend, load_frame, first_pixels) as batcher:
        return [future.result() for future in batcher.map(images)]


def test_a_batch_mixes_frames_from_anywhere(cuda_backend, cupy):
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (20 + i, 36 + 4 * i, 3), np.uint8) for i in range(6)]
    planes = Planes.for_frames(list(map(Frame, images)), list(CHANNELS.values()), 8)

    def from_byte(start, image):
        shifted = cupy.asarray(np.concatenate([np.zeros(start, np.uint8), image.ravel()]))
        return shifted[start:].reshape(image.shape)

    a, b, c, d, e, f = images
    placed = a, pinned(cupy, b), from_byte(0, c), d, from_byte(1, e), from_byte(2, f)
    frames = [cuda_backend.accept(Frame(pixels)) for pixels in placed]
    found = unpack(fetch(cuda_backend, lambda ops: ops.pyramid(frames, planes)), planes)
    expected = unpack(CPU.pyramid(list(map(Frame, images)), planes), planes)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("place", [pinned, StandIn.asarray], ids=["pinned", "on the device"])
def test_frames_that_the_device_can_read_are_not_staged(place):
    backend = emulated_backend()
    frames = [Frame(place(backend.cupy, plain(7, (200, 300))))]
    frames, planes = (
        [*map(backend.accept, frames)],
        Planes.for_frames(frames, [CHANNELS["grey"]], 8),
    )
    backend.cupy.synchronisations = backend.cupy.pinned.staged = 0
    assert fetch(backend, lambda ops: ops.pyramid(frames, planes)[:1]) == 7
    assert backend.cupy.synchronisations == 1
    assert backend.cupy.pinned.staged < 1000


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


@pytest.mark.parametrize("on_the_cpu", [False, True])
def test_work_follows_the_stream_that_made_each_array(cuda_backend, cupy, on_the_cpu):
    def images():
        yield Tensor(cupy, plain(1))
        for value in (2, 3):
            with cupy.cuda.Stream(non_blocking=True):
                yield cupy.asarray(plain(value))

    assert first_pixels_of(CPU if on_the_cpu else cuda_backend, images()) == [1, 2, 3]


def test_arrays_come_over_from_another_device(cuda_backend, monkeypatch):
    cupy = StandIn(devices=2) if isinstance(cuda_backend.cupy, StandIn) else cuda_backend.cupy
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for ours, theirs in ((0, 1), (1, 0)):
        with cupy.cuda.Device(theirs):
            images = [cupy.asarray(plain(4))[:, ::2], cupy.asarray(plain(5)), plain(6)]
        assert first_pixels_of(CudaBackend(cupy, device=ours), images) == [4, 5, 6]
        assert cupy.cuda.runtime.getDevice() == 0


def test_runs_at_the_same_time_have_streams_of_their_own_which_are_used_again(cuda_backend):
    def streams(outer):
        return outer.stream, cuda_backend.run(lambda inner: inner.stream)

    first, second = cuda_backend.run(streams), cuda_backend.run(streams)
    assert first[0] is not first[1]
    assert set(map(id, first)) == set(map(id, second))


def test_a_run_ends_with_a_wait_for_its_last_kernel_and_no_needless_one():
    backend, (pixels, planes) = emulated_backend(), pack([plain(0)])

    def waits(afterwards):
        def job(ops):
            classes = ops.toggle(ops.upload(pixels), planes, Toggle(3, (1, 1), 1, 1))
            ops.wait()
            afterwards(ops, classes)

        backend.cupy.synchronisations = 0
        backend.run(job)
        return backend.cupy.synchronisations

    assert waits(lambda ops, _: ops.wait()) == 1
    assert waits(lambda ops, classes: ops.niblack(classes, planes, 3, (1, 1), 1)) == 2


def test_a_constant_dies_with_its_array(cuda_backend):
    arrays = [np.arange(5)]
    copy = weakref.ref(cuda_backend.run(lambda ops: ops.constant(arrays[0])))
    assert copy() is not None
    arrays.clear()
    gc.collect()
    assert copy() is None


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (MemoryError("Out of memory allocating 512 bytes"), MemoryError),
        (CudaError(2, "cudaErrorMemoryAllocation"), MemoryError),
        (CudaError(700, "cudaErrorIllegalAddress"), CudaError),
    ],
)
def test_every_lack_of_memory_is_a_memory_error(cuda_backend, error, expected):
    def job(_):
        raise error

    with pytest.raises(expected):
        cuda_backend.run(job)
