"""What is particular to the CUDA backend: opening it, capacities, transfers and threads."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.cuda.capacities import Capacities
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.table import Table
from tests.backend.helpers import as_classes, checkerboard, count_of, fetch, pack
from tests.emulator import StandIn, emulated_backend


@pytest.fixture
def fresh(cuda_backend):
    """A backend that has learned no capacities."""
    return CudaBackend(cuda_backend.cupy)


def test_importing_needs_no_cupy_and_opening_says_so():
    script = (
        "import sys; sys.modules['cupy'] = None\n"
        "from gpudetect.backend.cuda import CudaBackend; CudaBackend()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.stderr.splitlines()[-1] == "RuntimeError: CuPy is not installed"


def test_a_broken_installation_is_one_line():
    def missing(**_):
        raise OSError("\n======\nlibnvrtc.so.12 was not found\nat some length")

    cupy = StandIn()
    cupy.RawModule = missing
    with pytest.raises(RuntimeError, match=r"^no CUDA device works: libnvrtc.so.12 was not found$"):
        CudaBackend(cupy)


def test_tables_that_overflow_grow_and_are_remembered(fresh):
    """Runs, regions, rows and pairs all start too small here, each hiding the need of the next."""
    height, width = 300, 400
    buffer, planes = pack([as_classes(checkerboard(height, width))])
    attempts = []

    def job(ops):
        regions = ops.label(ops.upload(buffer), planes).regions
        top = ops.repeat(regions["y0"] < 10, regions.count, "top")
        x, y = regions["x0"][top["row"]], regions["y0"][top["row"]]
        pairs = ops.neighbours(ops.xp.stack([x, y, x + 9, y + 1], 1), x * 0, top.count, "pairs")
        attempts.append([(table.count, table.capacity) for table in (regions, top, pairs)])
        return {"regions": regions.only("area"), "pairs": pairs}

    found = fetch(fresh, job)
    assert found["regions"]["area"].tolist() == [1] * (height * width)
    assert len(found["pairs"]["a"]) == 10 * sum(width - gap for gap in range(1, 9))
    assert len(attempts) > 2
    assert all(int(count[0]) == capacity for count, capacity in attempts[0])

    attempts.clear()
    fetch(fresh, job)
    assert len(attempts) == 1


def test_merging_is_redone_when_its_runs_overflow(fresh):
    holes = np.pad(checkerboard(400, 400), 1)
    buffer, planes = pack([(~holes).astype(np.uint8)])
    attempts = []

    def job(ops):
        attempts.append(ops.upload(buffer))
        ops.merge_flat(attempts[-1], planes, 1)
        return {"classes": attempts[-1]}

    assert (planes.view(fetch(fresh, job)["classes"], 0) == 1).all()
    assert len(attempts) == 2


def test_a_table_beyond_any_capacity_is_an_error(fresh):
    counts = np.full(3, 2**40)
    with pytest.raises(MemoryError, match="too many copies"):
        fresh.run(lambda ops: {"": ops.repeat(ops.upload(counts), count_of(ops, counts), "copies")})


def test_capacities_follow_the_size_of_the_batch():
    capacities = Capacities()
    capacities.learn({"rows": 10**7}, pixels=10**9)
    assert 10**7 <= capacities.rows("rows", 10**9) < 2 * 10**7
    assert 10**4 <= capacities.rows("rows", 10**6) < 3 * 10**4


def test_capacities_recover_from_one_busy_batch():
    capacities = Capacities()
    capacities.learn({"rows": 10**6}, pixels=10**6)
    for _ in range(200):
        capacities.learn({"rows": 5000}, pixels=10**6)
    assert 5000 <= capacities.rows("rows", 10**6) < 10_000


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize(("capacity", "rows"), [(0, 0), (5, 0), (5, 3), (40_001, 40_001)])
def test_tables_come_back_without_padding(cuda_backend, dtype, capacity, rows):
    whole = np.random.default_rng(0).integers(0, 3, (capacity + 1, 3, 5)).astype(dtype)

    def columns(array):
        return {"unaligned": array[1:], "strided": array[1:, 1, 2], "hollow": array[1:, :0]}

    def job(ops):
        return {"table": Table(columns(ops.upload(whole)), count_of(ops, range(rows)))}

    table = cuda_backend.run(job)["table"]
    assert table.count.tolist() == [rows]
    for name, column in columns(whole).items():
        np.testing.assert_array_equal(table[name], column[:rows], strict=True)


def test_a_job_may_return_nothing(cuda_backend):
    assert cuda_backend.run(lambda ops: {}) == {}


def test_a_constant_goes_up_once_and_dies_with_its_array(cuda_backend):
    arrays, copies = [np.arange(5)], []

    def job(ops):
        copies.append(ops.constant(arrays[0]))
        return {}

    cuda_backend.run(job)
    cuda_backend.run(job)
    assert copies[0] is copies[1]
    copy = weakref.ref(copies[0])
    arrays.clear()
    copies.clear()
    gc.collect()
    assert copy() is None


def test_device_frames_make_no_trip_through_the_host():
    backend = emulated_backend()
    frames = [Frame(backend.cupy.zeros((200, 300, 3), np.uint8))]
    planes = Planes.for_frames(frames, [CHANNELS["grey"]], 8)
    backend.cupy.synchronisations = 0
    fetch(backend, lambda ops: {"corner": ops.pyramid(frames, planes)[:1]})
    assert backend.cupy.synchronisations == 1
    assert backend.cupy.pinned.staged < 1000


def test_a_failed_job_leaves_the_backend_usable(fresh):
    def job(ops):
        ops.upload(np.arange(9))
        raise KeyError("the job's own")

    with pytest.raises(KeyError, match="the job's own"):
        fresh.run(job)
    gc.collect()
    assert fetch(fresh, lambda ops: {"x": ops.upload(np.arange(3))})["x"].tolist() == [0, 1, 2]


def test_threads_share_a_backend(fresh):
    def total(times):
        counts = np.full(100, times)
        return fresh.run(
            lambda ops: {"": ops.repeat(ops.upload(counts), count_of(ops, counts), "shared")}
        )[""]["step"].sum()

    times = [1, 300, 7, 90, 0, 500, 20, 2]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, times)) == [100 * sum(range(n)) for n in times]
