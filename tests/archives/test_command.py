"""The command as a process of its own, with the workers that it starts."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from gpudetect.archives.cluster import local_cluster
from gpudetect.archives.host import worker_options
from tests.archives.helpers import (
    COMMAND,
    PATIENCE,
    detected,
    finish,
    invoke,
    lines,
    picture,
    pictures,
    wait_until,
    write,
)

JOB = *COMMAND, "list", "--output", "results"


@contextmanager
def half_done(**options):
    """A job that has written a shard. Its list is a pipe: it cannot end, and can be fed more."""
    os.mkfifo("list")
    pipe = os.open("list", os.O_RDWR)

    def feed(numbers):
        os.write(pipe, "".join(f"photos/{number}.png\n" for number in numbers).encode())

    with subprocess.Popen([*JOB, "--workers", "2"], **options) as job:
        try:
            feed(range(10))
            wait_until(lambda: lines("results") or job.poll() is not None)
            family = psutil.Process(job.pid).children(recursive=True)
            yield job, family, feed
        finally:
            job.kill()
            os.close(pipe)
    wait_until(lambda: not any(map(alive, family)))
    Path("list").unlink()
    Path("list").write_text("photos\n")


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_job_killed_with_sigkill_ends_its_workers_and_resumes():
    write("photos", pictures(80) | {"bad.png": b""})
    with half_done() as (job, family, feed):
        ports = [c for process in family for c in process.net_connections() if c.status == "LISTEN"]
        assert {port.laddr.ip for port in ports} == {"127.0.0.1"}
        second = invoke(*JOB[3:])
        assert second.exit_code == 2
        assert "another run" in second.stderr
        feed(range(10, 75))
        time.sleep(0.2)  # For the kill to find tasks in flight. Any instant must do.
        job.send_signal(signal.SIGKILL)
    kept = len(lines("results"))
    resumed = finish(JOB)
    assert lines("results") == detected("photos")
    with_text = sum('"quad"' in line for line in lines("results"))
    failure, summary, _advice = resumed.stderr.splitlines()
    assert failure.endswith("photos/bad.png: the file is empty")
    assert f"80 images, {with_text} with text, 1 failed; {81 - kept} inputs done" in summary
    assert (resumed.returncode, resumed.stdout) == (1, "")


def test_ctrl_c_under_the_progress_bar():
    write("photos", pictures(10))
    terminal, screen = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    shown = bytearray()

    def watch():
        with suppress(OSError):
            while more := os.read(terminal, 4096):
                shown.extend(more)

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    with half_done(stderr=screen, env=environment, preexec_fn=default) as (job, *_):
        os.close(screen)
        job.send_signal(signal.SIGINT)
        assert job.wait(PATIENCE) == 130
    watcher.join()
    os.close(terminal)
    assert re.search(rb"Detecting.*\d+/\?", shown)
    assert shown.splitlines()[-1].endswith(b"interrupted: run the same command again to resume")
    assert b"Traceback" not in shown
    assert set(lines("results")) <= set(detected("photos"))


def test_a_logout_leaves_results_and_nothing_else():
    """The command gets SIGHUP, and every other process SIGTERM, as from systemd."""
    write("photos", pictures(10))
    Path("scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("scratch").resolve())}
    default = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    with half_done(stderr=subprocess.PIPE, env=environment, preexec_fn=default) as (job, family, _):
        job.send_signal(signal.SIGHUP)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        said = job.communicate(timeout=PATIENCE)[1].decode()
    assert job.returncode == 128 + signal.SIGHUP
    assert said == "gpudetect: interrupted: run the same command again to resume\n", said
    assert set() < set(lines("results")) <= set(detected("photos"))
    assert not [*Path("results").rglob("*.part"), *Path("scratch").iterdir()]


def test_a_disk_that_really_fills(run):
    small = "unshare", "--map-root-user", "--mount", "sh", "-c"
    Path("disk").mkdir()
    mount = "mount -t tmpfs -o size=64k none disk"
    if not shutil.which("unshare") or finish([*small, mount]).returncode:
        pytest.skip("needs to mount a small file system")
    write("photos", {f"{'long' * 50}{number}.png": picture(0) for number in range(150)})
    script = f'{mount}; "$@"; status=$?; cp -a disk/results .; exit $status'
    full = finish(
        [*small, script, "sh", *COMMAND, "photos", "-o", "disk/results", "--workers", "1"]
    )
    assert full.returncode == 2
    assert re.fullmatch(r"gpudetect: disk/results/.*(No space|is full).*run again\n", full.stderr)
    run("photos", "results")
    assert lines("results") == detected("photos")


def test_each_gpu_gets_a_worker_that_sees_it_alone(monkeypatch):
    stand_in = """
import sys
from unittest.mock import MagicMock
sys.modules["cupy"] = cupy = MagicMock(__version__="14", __spec__=__spec__)
cupy.cuda.runtime.getDeviceCount.return_value = 2
cupy.cuda.runtime.getDevice.return_value = 0
cupy.cuda.runtime.getDeviceProperties.return_value = dict(
    name=b"Card", major=9, minor=0, totalGlobalMem=2**33
)
"""
    Path("cupy.py").write_text(stand_in)
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, GPU-8a7b")
    with local_cluster("cuda", None) as client:
        seen = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        assert sorted(seen.values()) == ["3", "GPU-8a7b"]
        assert all(address.startswith("tls://127.0.0.1:") for address in seen)


def test_workers_are_dealt_to_cards_or_cores(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert [own["env"]["CUDA_VISIBLE_DEVICES"] for own in worker_options(2, 64, 3)] == [
        "0",
        "1",
        "0",
    ]
    assert [own["nthreads"] for own in worker_options(0, 6, None)] == [1] * 6


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing -o results", "missing: No such file"),
        ("1.png -o 1.png", "is a file, and a folder is needed"),
        ("1.png -o s3://bucket/results", "must be a folder on a disk"),
        ("1.png -o results --workers 0", "at least 1"),
        ("1.png -o results --workers 2 --scheduler 127.0.0.1:1", "not both"),
        ("1.png -o results --scheduler nonsense://127.0.0.1", "cannot join the scheduler"),
        ("1.png -o results --timeout 0", "timeout must be above 0"),
        ("1.png -o results --roi 5 5 1 1", "roi must be"),
        ("1.png -o results --format parquet", "pip install '.[parquet]'"),
    ],
)
def test_bad_usage_is_one_line(monkeypatch, line, message):
    write(".", {"1.png": picture(1)})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = invoke("batch", *line.split())
    (said,) = result.stderr.splitlines()
    assert message in said
    assert result.exit_code == 2


def test_without_dask_the_extra_is_named():
    missing = "sys.modules.update(dict.fromkeys(['dask', 'distributed', 'fsspec', 'locket']))"
    code = f"import sys; {missing}; from gpudetect.cli import main; main()"
    done = finish([sys.executable, "-c", code, "batch", ".", "-o", "results"])
    assert (done.returncode, done.stderr.count("pip install '.[dask]'")) == (2, 1)


def test_the_command_line_starts_without_the_extras():
    heavy = "dask", "distributed", "fsspec", "pyarrow", "gpudetect.archives"
    code = f"import sys, gpudetect.cli; print([name for name in {heavy} if name in sys.modules])"
    assert finish([sys.executable, "-c", code]).stdout == "[]\n"
