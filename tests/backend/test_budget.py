import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpudetect.backend.budget import Budget

PATIENCE = 30


def test_jobs_never_hold_more_than_the_budget_and_all_end():
    budget, held, totals = Budget(100), {}, []

    def run(number):
        def job(reserve):
            try:
                for size in np.sort(np.random.default_rng(number).integers(1, 101, 3)):
                    reserve(size)
                    held[number] = size
                    threading.Event().wait(0.0005)
                    totals.append(sum(held.copy().values()))
                return number
            finally:
                held.pop(number, None)

        return budget.run(job)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(100), timeout=PATIENCE)) == list(range(100))
    assert 90 < max(totals) <= 100


@pytest.mark.parametrize(("more", "runs"), [(50, 2), (80, 3)])
def test_a_job_starts_again_only_if_neither_could_go_on(more, runs):
    budget, both_hold, started = Budget(100), threading.Barrier(2), []

    def job(reserve):
        started.append(None)
        is_first_try = len(started) <= 2
        reserve(40)
        if is_first_try:
            both_hold.wait(PATIENCE)
        reserve(more)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(budget.run, [job, job], timeout=PATIENCE))
    assert len(started) == runs


def test_a_job_that_fails_gives_back_even_the_whole_budget():
    budget = Budget(100)

    def job(reserve):
        reserve(1000)
        raise KeyError

    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            assert isinstance(pool.submit(budget.run, job).exception(PATIENCE), KeyError)
