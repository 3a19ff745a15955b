"""The examples of docs/archives.md, run as they are written, with the cluster on 127.0.0.1."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from gpudetect.model import Model
from tests.archives.helpers import detected, finish, lines, pictures, write

PAGE = (Path(__file__).parents[2] / "docs" / "archives.md").read_text()
FIRST, TLS, CLUSTER = re.findall("```sh\n(.*?)```", PAGE, re.DOTALL)
(PYTHON,) = re.findall("```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def photos(monkeypatch):
    write("photos", pictures(6))
    Path("bin").mkdir()
    for name in ("gpudetect", "dask"):
        Path("bin", name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -m {name} "$@"\n')
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)


def test_the_command_says_why_it_uses_no_gpu():
    without = os.environ | {"GPUDETECT_BACKEND": "", "CUDA_VISIBLE_DEVICES": ""}
    done = finish(["bash", "-c", FIRST], env=without)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Using the CPU") == bool(find_spec("cupy"))
    assert lines("results") == detected("photos")


def test_a_script_without_a_main_guard():
    Path("script.py").write_text(PYTHON)
    done = finish([sys.executable, "script.py"])
    found = pq.read_table("words")["detections"].to_pylist()
    assert (done.stdout, done.stderr) == (f"6 {sum(map(bool, found))} 0\n", "")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_a_cluster_on_tls_is_sent_the_model():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    local = CLUSTER.replace("10.0.0.1", "127.0.0.1").replace("8786", port)
    scheduler, worker, _cuda, job = local.replace("$(nproc)", "1").splitlines()
    make_key, variables = TLS.split("\n", 1)
    assert finish(["bash", "-c", make_key]).returncode == 0
    Model.load("scene").save("mine.npz")
    with ExitStack() as stack:
        for line in (scheduler, f"{worker} --host 127.0.0.1"):
            command = ["bash", "-c", f"{variables} mkdir -p away; cd away; exec {line}"]
            server = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(os.killpg, server.pid, signal.SIGKILL)
        patient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200s"}
        done = finish(["bash", "-c", f"{variables} {job} --model mine.npz"], env=patient)
    assert done.returncode == 0, done.stderr
    assert lines("results") == detected("photos")
