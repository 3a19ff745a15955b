"""The primitives that move data and divide work, and `Backend.run` itself."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpudetect.backend.planes import Frame
from tests.backend.helpers import fetch, first_pixels, plain


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("rows", [0, 1, 4001])
def test_arrays_of_any_strides_come_back_contiguous(backend, dtype, rows):
    whole = np.random.default_rng(0).integers(0, 3, (rows, 3, 5)).astype(dtype)

    def job(ops):
        return tuple(ops.download(view) for view in views(ops.upload(whole)))

    def views(array):
        return array, array[1:], array[:, 1, 2], array[:, :0], array.T

    for found, expected in zip(backend.run(job), views(whole), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert found.flags.c_contiguous


def test_a_result_can_be_read_after_a_wait(backend):
    def job(ops):
        doubled = ops.download(ops.xp.multiply(ops.upload(np.arange(4)), 2))
        ops.wait()
        return doubled.tolist()

    assert backend.run(job) == [0, 2, 4, 6]


def test_a_constant_is_uploaded_once(backend):
    array = np.arange(6.0).reshape(2, 3)
    first, second = (backend.run(lambda ops: ops.constant(array)) for _ in range(2))
    assert first is second
    np.testing.assert_array_equal(fetch(backend, lambda ops: first), array, strict=True)


@pytest.mark.parametrize(("items", "size"), [(0, 1), (1, 2**40), (100, 1), (100, 2**32)])
def test_blocks_hold_each_item_once_and_in_order(backend, items, size):
    blocks = backend.run(lambda ops: ops.in_blocks(range(items).__getitem__, np.full(items, size)))
    assert [item for block in blocks for item in block] == list(range(items))
    assert (len(blocks) > 1) == (items > 1 and size > 1)


@pytest.mark.parametrize("least", [0, 6, 99])
def test_where_selected(backend, least):
    values = np.array([7, 1, 9, 3, 8])

    def job(ops):
        on_backend = ops.upload(values)
        earlier = ops.download(on_backend)

        def compute(rows):
            chosen = on_backend if rows is None else on_backend[ops.upload(rows)]
            return [ops.download(chosen * 10), ops.download(chosen + 1)]

        rows, results = ops.where_selected(lambda: np.flatnonzero(earlier > least), compute)
        return rows.tolist(), *(result.tolist() for result in results)

    rows = np.flatnonzero(values > least)
    assert backend.run(job) == (rows.tolist(), [*values[rows] * 10], [*values[rows] + 1])


def test_a_failed_job_leaves_the_backend_usable(backend):
    def job(ops):
        ops.upload(np.arange(9))
        raise KeyError("the job's own")

    with pytest.raises(KeyError, match="the job's own"):
        backend.run(job)
    assert fetch(backend, lambda ops: ops.upload(np.arange(3))).tolist() == [0, 1, 2]


def test_threads_share_a_backend(backend):
    def work(value):
        return backend.run(lambda ops: first_pixels(ops, [Frame(plain(value))]))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == list(range(12))
