"""Starting a local Dask cluster, or connecting to an existing one."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpudetect.backend import BackendError

if TYPE_CHECKING:
    from distributed import Client, Security

# Ctrl-C is for the driver, which has results to write first. So the host gets a group of its own.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}


@contextmanager
def local_cluster(backend: str, workers: int | None) -> Iterator[Client]:
    """Start a cluster on 127.0.0.1, and yield its client.

    The cluster ends with the block, or with this process. See the module `host`.
    """
    command = [sys.executable, "-P", "-m", f"{__package__}.host", backend, str(workers or 0)]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        **_OWN_GROUP,
    ) as host:
        assert host.stdout
        import_module("distributed")  # While the host does the same.
        try:
            # The pipe need not end after it: on Windows, a virtual environment's launcher holds it.
            answer = pickle.load(host.stdout)
        except (EOFError, pickle.UnpicklingError):
            answer = "their host has ended"
        if isinstance(answer, str):
            raise BackendError(f"the workers cannot start: {answer}")
        with connect(*answer) as client:
            yield client


@contextmanager
def connect(scheduler: str | Client, security: Security | None = None) -> Iterator[Client]:
    """Yield a client of the scheduler at an address, or the given client, which is left open."""
    import dask.config
    from distributed import Client

    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        # A client would keep its last thousand messages, which here may be images.
        with dask.config.set({"distributed.admin.low-level-log-length": 0}):
            client = Client(scheduler, security=security, set_as_default=False)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise BackendError(f"cannot join the scheduler at {scheduler}: {error}") from error
    with closing(client):
        yield client
