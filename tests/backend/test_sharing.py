"""How the host's threads share work."""

import threading
import weakref

import numpy as np
import pytest

from gpudetect.backend import threads
from gpudetect.threads import core_count

ALLOWED = threads._allowed


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(threads, "_allowed", lambda: 3)
    threads._pool.cache_clear()
    yield
    threads._pool.cache_clear()


def test_every_worker_takes_part_and_may_share_its_own_work():
    together = threading.Barrier(3, timeout=30)

    def outer(first):
        together.wait()
        return threads.share(lambda second: 10 * first + second, range(4))

    assert threads.share(outer, range(3)) == [[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]


def test_a_busy_pool_keeps_no_array_alive():
    together = threading.Barrier(3, timeout=30)

    def outer(_):
        together.wait()
        given = np.ones(3)
        made = threads.share(given.__mul__, [2, 3])
        watched = weakref.ref(given), weakref.ref(made[0])
        del given, made
        alive = [each() is not None for each in watched]
        together.wait()
        return alive

    assert threads.share(outer, range(3)) == [[False, False]] * 3


def test_nothing_is_shared_while_other_runs_fill_the_cores(monkeypatch):
    with threads.occupied(), threads.occupied(), threads.occupied(), monkeypatch.context() as patch:
        patch.setattr(threads, "_pool", None)
        assert threads.share(abs, [-1, -2, -3]) == [1, 2, 3]
    together = threading.Barrier(3, timeout=30)
    with threads.occupied():
        assert sorted(threads.share(lambda _: together.wait(), range(3))) == [0, 1, 2]


@pytest.mark.parametrize("on_the_caller", [True, False])
def test_an_error_on_any_thread_is_raised_when_all_have_stopped(on_the_caller):
    together, caller, ended = threading.Barrier(3, timeout=30), threading.get_ident(), []

    def work(item):
        together.wait()
        ended.append(item)
        if (threading.get_ident() == caller) == on_the_caller:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        threads.share(work, range(3))
    assert sorted(ended) == [0, 1, 2]


@pytest.mark.parametrize(
    ("items", "parts", "count"), [(0, 1, 1), (5, 1, 1), (6, 1, 2), (99, 3, 21)]
)
def test_blocks_hold_each_item_once(items, parts, count):
    blocks = [range(items)[block] for block in threads.blocks_of(np.full(items, 2), 10, parts)]
    assert [item for block in blocks for item in block] == list(range(items))
    assert len(blocks) == count
    assert max(map(len, blocks)) <= 5


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("0", None), ("many", None)])
def test_the_number_of_threads_can_be_set(monkeypatch, value, expected):
    monkeypatch.setenv("NUMBA_NUM_THREADS", value)
    monkeypatch.setattr(threads, "_allowed", ALLOWED.__wrapped__)
    assert threads.workers() == (expected or core_count())
