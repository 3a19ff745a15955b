"""Batches replayed from CUDA graphs, and the matrix product that they need."""

import gc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

from gpudetect.backend.cuda import CudaBackend, graphs, recordable
from gpudetect.backend.cuda.graphs import RUNS_BEFORE_RECORDING
from gpudetect.table import Table
from tests.backend.helpers import bright_pixels, count_of, firsts, plain
from tests.emulator import emulated_backend


@pytest.fixture
def graphed(cuda_backend):
    return CudaBackend(cuda_backend.cupy, graphs=True)


def run(backend, *frames, work=bright_pixels):
    ((_, tables),) = backend.run_batches(work, frames)
    return tables


def warm(backend, *frames, work=bright_pixels):
    for _ in range(RUNS_BEFORE_RECORDING):
        run(backend, *frames, work=work)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((64, 32), (32, 64)),
        ((131, 97), (97, 67)),
        ((70, 305), (305,)),
        ((5, 9, 2), (2, 16)),
        ((4, 33), (6, 33, 3)),
        ((0, 7), (7, 3)),
        ((3, 0), (0, 2)),
    ],
)
def test_the_product_is_numpys(graphed, left, right):
    rng, cupy = np.random.default_rng(0), graphed.cupy
    a, b = (rng.standard_normal(shape).astype(np.float32) for shape in (left, right))
    strided = cupy.asarray(np.stack([a, a], axis=-1))[..., 0]
    found = recordable.product(graphed.device, strided, cupy.asarray(b)).get()
    np.testing.assert_allclose(found, a.astype(float) @ b, atol=1e-4)
    assert found.shape == (a @ b).shape


def test_real_cupy_hands_products_with_weights_over():
    """Views and operator dispatch touch no memory, so CuPy does them without a device."""
    cupy = pytest.importorskip("cupy")
    nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(512, 512, None, 0), 0)
    array = cupy.ndarray((4, 5), np.float32, nowhere)
    weights = array.view(recordable.weight_type(cupy, lambda a, b: (a.shape, b.shape)))
    assert array @ weights[:-1].T == ((4, 5), (5, 3))
    assert array @ weights[0] == ((4, 5), (5,))
    assert weights.T @ array == ((5, 4), (4, 5))


def test_replays_see_new_frames_while_batches_overlap(graphed):
    graphed.limit.pixels = 2 * plain(0).pixels.size
    found = firsts(graphed.run_batches(bright_pixels, map(plain, range(14))))
    assert found == [[value, value + 1] for value in range(0, 14, 2)]
    assert graphed.runner.replays == 7 - RUNS_BEFORE_RECORDING


def test_a_graph_serves_only_its_own_work_and_shapes(graphed):
    def doubled(ops, frames):
        first = bright_pixels(ops, frames)["first"]
        return {"first": first.assign(**{"": first[""] * 2})}

    warm(graphed, plain(1))
    assert run(graphed, plain(3), work=doubled)["first"][""] == [6]
    assert run(graphed, plain(255, (32, 21)))["bright"].count == [32 * 21]
    assert graphed.runner.replays == 0
    assert run(graphed, plain(4))["first"][""] == [4]
    assert graphed.runner.replays == 1


def test_uploads_are_fresh_for_each_replay(graphed):
    def work(ops, frames):
        for _ in range(3):  # Leaves memory in the pool, which an upload must not be given.
            ops.xp.full(9, -1)
        values = ops.upload(np.arange(9))
        values += frames[0].pixels[0, 0]
        wide = ops.xp.stack([values + step for step in range(20)], axis=1)
        return {"": Table({"": wide}, count_of(ops, values))}

    warm(graphed, plain(1), work=work)
    for value in (2, 3):
        found = run(graphed, plain(value), work=work)[""][""]
        np.testing.assert_array_equal(found, np.add.outer(range(9), range(20)) + value)
    assert graphed.runner.replays == 2


def test_a_graph_that_overflows_is_replaced(graphed):
    busy = plain(255, (64, 64))
    warm(graphed, plain(0, (64, 64)))
    for _ in range(RUNS_BEFORE_RECORDING + 2):
        assert run(graphed, busy)["bright"]["row"].tolist() == list(range(64 * 64))
    assert graphed.runner.replays == 1


def test_a_graph_that_is_mostly_padding_is_replaced(graphed, monkeypatch):
    monkeypatch.setattr(graphs, "REPLAYS_BETWEEN_REVIEWS", 50)
    capacities = []

    def work(ops, frames):
        tables = bright_pixels(ops, frames)
        capacities.append(tables["bright"].capacity)
        return tables

    warm(graphed, plain(255, (64, 64)), work=work)
    for _ in range(50 + RUNS_BEFORE_RECORDING + 1):
        run(graphed, plain(0, (64, 64)), work=work)
    assert graphed.runner.replays == 51
    assert capacities[-1] < max(capacities) / 2


def waiting(ops, frames):
    return bright_pixels(ops, frames) if frames[0].pixels.max().item() else {}


def unrepeatable(ops, frames, calls=count()):  # noqa: B008
    first = bright_pixels(ops, frames)["first"]
    return {"first": first.assign(call=first[""] + next(calls) % 2)}


@pytest.mark.parametrize(("work", "cause"), [(waiting, "captur"), (unrepeatable, "other results")])
def test_work_that_cannot_be_replayed_is_launched_as_before(graphed, caplog, work, cause):
    values = range(1, 2 * RUNS_BEFORE_RECORDING + 2)
    assert [run(graphed, plain(v), work=work)["first"][""][0] for v in values] == list(values)
    assert graphed.runner.replays == 0
    (warning,) = caplog.messages
    assert cause in warning


def test_threads_share_a_graph_across_streams(graphed):
    def first(value):
        with graphed.cupy.cuda.Stream(non_blocking=True):
            return run(graphed, plain(value))["first"][""][0]

    warm(graphed, plain(0))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first, range(24))) == list(range(24))
    assert graphed.runner.replays == 24


def test_graphs_give_their_memory_up_when_it_is_short():
    backend, frame = emulated_backend(graphs=True), plain(5, (200, 320))
    heap = backend.cupy.heap
    run(backend, frame)
    enough = heap.peak
    warm(backend, plain(0, (100, 320)))
    gc.collect()
    assert heap.used > 100 * 320
    heap.limit = enough
    assert run(backend, frame)["first"][""] == [5]
    assert heap.used == 0
