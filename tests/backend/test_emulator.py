"""The emulator catches what it claims to catch."""

import operator

import numpy as np
import pytest

from tests.emulator import StandIn, rules

SOURCE = """
extern "C" __global__ void arrive(int* next, int* order) {
    order[atomicAdd(next, 1)] = blockIdx.x * 64 + threadIdx.x;
}
extern "C" __global__ void reverse(int* out, long long barrier) {
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    if (threadIdx.x < barrier) __syncthreads();
    out[threadIdx.x] = values[63 - threadIdx.x];
}
extern "C" __global__ void read_then_add(int* total) {
    const int seen = *total;
    atomicMax(total, seen + 1);
}
extern "C" __global__ void shift(int* out) {
    out[threadIdx.x] = __shfl_up_sync(~0u, int(threadIdx.x), 2);
}
extern "C" __global__ void unset(int* out) {
    __shared__ volatile int value;
    out[blockIdx.x] = value;
    value = 0;
}
"""


@pytest.fixture
def cupy():
    return StandIn()


def launch(cupy, name, *args, blocks=1, threads=64):
    cupy.RawModule(code=SOURCE).get_function(name)((blocks,), (threads,), args)


def test_the_seed_orders_blocks_and_threads():
    def order(seed):
        cupy = StandIn(seed)
        arrivals = cupy.empty(8 * 64, np.int32)
        launch(cupy, "arrive", cupy.zeros(1, np.int32), arrivals, blocks=8)
        return arrivals.get().reshape(8, 64)

    first, second = order(1), order(2)
    assert sorted(first.ravel()) == list(range(8 * 64))
    assert (order(1) == first).all()
    assert (first // 64 != second // 64).any()
    assert (first % 64 != second % 64).any()


def test_barriers_are_needed_and_must_be_reached_by_all(cupy):
    out, reversed_order = cupy.empty(64, np.int32), list(range(63, -1, -1))
    launch(cupy, "reverse", out, 0)
    assert out.tolist() != reversed_order
    with pytest.raises(RuntimeError, match="never reach a barrier"):
        launch(cupy, "reverse", out, 63)
    launch(cupy, "reverse", out, 64)
    assert out.tolist() == reversed_order


def test_threads_interleave_at_atomics(cupy):
    total = cupy.zeros(1, np.int32)
    launch(cupy, "read_then_add", total)
    assert 1 < total.item() < 64


def test_a_shuffle_stays_in_its_warp(cupy):
    out = cupy.empty(64, np.int32)
    launch(cupy, "shift", out)
    assert out.tolist() == [0, 1, *range(30), 32, 33, *range(32, 62)]


def test_fresh_memory_holds_garbage(cupy):
    assert len(set(cupy.empty(100, np.int32).tolist())) > 90
    out = cupy.zeros(4, np.int32)
    launch(cupy, "unset", out, blocks=4, threads=1)
    assert out.all()


def test_a_write_past_the_end_is_caught(cupy):
    with pytest.raises(RuntimeError, match="wrote outside argument 0"):
        launch(cupy, "shift", cupy.empty(63, np.int32))


def test_launches_are_checked(cupy):
    out = cupy.empty(128, np.int32)
    for args in [
        (out,),
        (out, np.int32(64)),
        (out, 64.0),
        (out[::2], 64),
        (out.view(np.float32), 64),
        (np.empty(64, np.int32), 64),
    ]:
        with pytest.raises(TypeError, match="reverse"):
            launch(cupy, "reverse", *args)
    with pytest.raises(ValueError, match="0 blocks"):
        launch(cupy, "reverse", out, 64, blocks=0)


def test_queued_copies_need_their_pinned_memory(cupy):
    device, wait = cupy.zeros(8, np.uint8), cupy.cuda.get_current_stream().synchronize
    with pytest.raises(ValueError, match="needs pinned"):
        device.data.copy_from_host_async(np.zeros(8).ctypes.data, 8)

    staging = np.frombuffer(cupy.cuda.alloc_pinned_memory(8), np.uint8)
    device.data.copy_from_host_async(staging.ctypes.data, 8)
    staging[0] += 1
    with pytest.raises(RuntimeError, match="changed"):
        wait()
    device.data.copy_from_host_async(staging.ctypes.data, 8)
    del staging
    with pytest.raises(RuntimeError, match="freed"):
        wait()


def test_the_host_sees_what_a_kernel_wrote_only_after_a_wait(cupy):
    def address(array):
        return np.int64(cupy.cuda.runtime.pointerGetAttributes(array.ctypes.data).devicePointer)

    wait = cupy.cuda.get_current_stream().synchronize
    out, short = (np.frombuffer(cupy.cuda.alloc_pinned_memory(n), np.int32) for n in (256, 252))
    launch(cupy, "reverse", address(out), 64)
    assert out.tolist() != list(range(63, -1, -1))
    wait()
    assert out.tolist() == list(range(63, -1, -1))
    launch(cupy, "reverse", address(short), 64)
    with pytest.raises(RuntimeError, match="outside its pinned memory"):
        wait()


def test_a_copy_is_late_unless_it_is_waited_for(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        copy, done = cupy.asarray(np.arange(4)), cupy.cuda.Event()
        done.record()
    assert (copy + 1).tolist() != [1, 2, 3, 4]
    cupy.cuda.get_current_stream().wait_event(done)
    assert (copy + 1).tolist() == [1, 2, 3, 4]


def test_arrays_stay_on_their_device():
    cupy = StandIn(devices=2)
    array = cupy.arange(4)
    with cupy.cuda.Device(1), pytest.raises(ValueError, match="not on the current device"):
        array + 1


REFUSED = {
    "conversion": lambda xp, a: np.asarray(a),
    "host operand": lambda xp, a: a + np.arange(4),
    "host operand first": lambda xp, a: np.arange(4) * a,
    "list operand": lambda xp, a: a * [1, 2, 3, 4],
    "host argument": lambda xp, a: xp.where(a > 1, a, np.arange(4)),
    "host item": lambda xp, a: xp.stack([a, np.arange(4)]),
    "host value": lambda xp, a: operator.setitem(a, slice(None), np.arange(4)),
    "index into the host": lambda xp, a: np.arange(4)[a],
    "size": lambda xp, a: range(a[1]),
    "ufunc where": lambda xp, a: xp.add(a, a, where=a > 1),
    "initial": lambda xp, a: a.max(initial=0),
    "packbits axis": lambda xp, a: xp.packbits(a > 1, axis=0),
}


@pytest.mark.parametrize("name", REFUSED)
def test_arrays_refuse_what_cupy_refuses(cuda_backend, name):
    with pytest.raises((TypeError, ValueError, IndexError, NotImplementedError)):
        REFUSED[name](cuda_backend.cupy, cuda_backend.cupy.arange(4))


@pytest.mark.parametrize(
    ("operation", "waits"),
    [
        (lambda xp, a: bool(a[0]), 1),
        (lambda xp, a: int(a.sum()), 1),
        (lambda xp, a: a.max().item(), 1),
        (lambda xp, a: a.get(), 1),
        (lambda xp, a: a[a > 1], 1),
        (lambda xp, a: xp.nonzero(a), 1),
        (lambda xp, a: xp.where(a), 1),
        (lambda xp, a: xp.unique(a), 1),
        (lambda xp, a: xp.repeat(a, a), 1),
        (lambda xp, a: xp.where(a > 1, a[a], a.cumsum()).sum() * np.float32(2), 0),
    ],
)
def test_waits_are_counted(cupy, operation, waits):
    operation(cupy, cupy.arange(4))
    assert cupy.synchronisations == waits


def test_operations_are_counted_and_views_are_not(cupy):
    a = cupy.arange(6)
    view = a.reshape(2, 3).T[1:]
    assert cupy.launches == 1
    view += 10
    assert (a * 2).astype(np.float32).tolist() == [0, 22, 24, 6, 28, 30]
    assert cupy.launches == 4


def test_names_and_keywords_that_cupy_lacks_are_refused(cupy):
    pytest.importorskip("cupy")
    with pytest.raises(AttributeError):
        cupy.busday_count  # noqa: B018
    with pytest.raises(AttributeError):
        cupy.arange(4).resize  # noqa: B018
    with pytest.raises(TypeError):
        cupy.clip(cupy.arange(4), min=1)


def test_the_runtime_calls_exist_in_cupy(cupy):
    real = pytest.importorskip("cupy")
    for ours, path in [(cupy.cuda, "cuda"), (cupy.cuda.runtime, "cuda.runtime")]:
        assert set(vars(ours)) <= set(dir(rules.lookup(real, path)))
    for path in [
        *("Stream.wait_event", "Event.record", "Event.synchronize", "MemoryPool.free_all_blocks"),
        "MemoryPointer.copy_to_host_async",
        *("MemoryPointer.copy_from_host_async", "MemoryPointer.copy_from_device_async"),
        "runtime.PointerAttributes.devicePointer",
    ]:
        assert rules.lookup(real.cuda, path)
