"""The process that holds a local cluster: ``python -m gpudetect.archives.host BACKEND WORKERS``.

It writes the cluster's address and keys to standard output, and ends with its workers when its
standard input closes, as it does however the driver ends. Started from here, workers never import
the caller's ``__main__``, and Dask's settings and variables stay out of the caller's process.
Dask's `LocalCluster` offers neither, and cannot give each worker a GPU of its own.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any, BinaryIO, NoReturn, TextIO, cast

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    # The driver splits a task that lost its worker, which is better than repeating it.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.no-workers-timeout": "5 minutes",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Make glibc keep an image's memory for the next one, and not fault it all in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.nanny.pre-spawn-environ.MALLOC_TOP_PAD_": 2**26,
    # Dask keeps its last thousand messages, which here may be images.
    "distributed.admin.low-level-log-length": 0,
    # The rest is monitoring for a dashboard, at the cost of the workers' cores.
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.diagnostics.nvml": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


def worker_options(gpus: int, cores: int, workers: int | None) -> list[dict[str, Any]]:
    """Return each worker's `Nanny` options. By default there is one per GPU, or else one per core.

    A GPU's worker runs two tasks, so that one decodes its first images while the other ends.
    """
    if not gpus:
        return [{"nthreads": 1}] * (workers or cores)
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [name.strip() for name in chosen.split(",")] if chosen else [*map(str, range(gpus))]
    return [
        {"nthreads": 2, "env": {"CUDA_VISIBLE_DEVICES": names[number % gpus]}}
        for number in range(workers or gpus)
    ]


def count_gpus(backend: str) -> int:
    """Return how many GPUs the backend can use. This opens one, so run it in a separate process."""
    from gpudetect.backend import choose

    opened: Any = choose(backend)[0]
    return int(opened.cupy.cuda.runtime.getDeviceCount()) if opened.name == "cuda" else 0


async def _start(backend: str, workers: int | None, scratch: str) -> tuple[str, object]:
    """Start the scheduler and its workers. Return its address and TLS credentials."""
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Nanny, Scheduler, Security

    gpus = 0
    if backend != "numpy" and find_spec("cupy"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            gpus = await asyncio.wrap_future(pool.submit(count_gpus, backend))
    options = worker_options(gpus, CPU_COUNT, workers)

    dask.config.set(_SETTINGS | {"temporary-directory": scratch})
    # Whoever reaches a scheduler can run code, and any user of this machine reaches the loopback.
    security = Security.temporary()
    private = {"host": _LOOPBACK, "protocol": "tls", "security": security, "dashboard": False}
    private["dashboard_address"] = f"{_LOOPBACK}:0"
    scheduler = await Scheduler(port=0, **private)
    # With a limit, Dask would end a worker for a large image while the machine still had room.
    nannies = [Nanny(scheduler.address, memory_limit=0, **private, **own) for own in options]
    await asyncio.gather(*nannies)
    return scheduler.address, security


async def _answer(backend: str, workers: int | None, files: ExitStack, reply: BinaryIO) -> None:
    """Start the cluster, and send the driver its address and keys, or else what went wrong."""
    answer: object
    try:
        scratch = tempfile.TemporaryDirectory(prefix="gpudetect-", ignore_cleanup_errors=True)
        answer = await _start(backend, workers, files.enter_context(scratch))
    except Exception as error:
        answer = str(error) or repr(error)
    with reply:
        pickle.dump(answer, reply)


async def _serve(backend: str, workers: int | None, driver: BinaryIO, reply: BinaryIO) -> NoReturn:
    files = ExitStack()
    try:
        _starting = asyncio.create_task(_answer(backend, workers, files, reply))  # noqa: RUF006
        await asyncio.to_thread(driver.read)
    finally:
        # Workers hold nothing worth waiting for.
        for child in multiprocessing.active_children():
            child.kill()
        files.close()
        os._exit(0)


def _take_over(stream: TextIO, mode: str) -> BinaryIO:
    """Return a private handle of a standard stream, and connect the stream to the null device.

    On Windows, a DLL that is being loaded inspects standard input, and waits for as long as another
    thread is reading it: importing NumPy would hang, here and in every worker.
    """
    private = os.fdopen(os.dup(stream.fileno()), mode)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, stream.fileno())
    os.close(null)
    return cast("BinaryIO", private)


if __name__ == "__main__":
    # A job scheduler sends SIGTERM to every process of the job.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _pipes = _take_over(sys.stdin, "rb"), _take_over(sys.stdout, "wb")
    asyncio.run(_serve(sys.argv[1], int(sys.argv[2]) or None, *_pipes))
