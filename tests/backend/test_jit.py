"""Compiled loops, and their machine code in Numba's cache."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from gpudetect.backend import jit

CALLEE = """
from gpudetect.backend.jit import jitable

@jitable
def factor():
    return {}
"""
CALLER = """
from gpudetect.backend.jit import compiled
from gpudetect.pipeline.callee import factor

@compiled
def scaled(x):
    return factor() * x
"""
PROGRAM = """
import json, logging
logging.basicConfig(format="%(message)s")
logging.getLogger("gpudetect").setLevel(logging.INFO)
from gpudetect.backend.caller import scaled
print(json.dumps([scaled(7), bool(scaled.stats.cache_hits)]))
"""


@pytest.fixture
def package(tmp_path):
    """A package of the real ``jit.py`` and one loop, which calls a function in another file."""
    root = tmp_path / "gpudetect"
    for folder in (root, root / "backend", root / "pipeline"):
        folder.mkdir()
        (folder / "__init__.py").touch()
    shutil.copy(jit.__file__, root / "backend")
    (root / "backend" / "caller.py").write_text(CALLER)
    (root / "pipeline" / "callee.py").write_text(CALLEE.format(2))
    return root


def run(package, **variables):
    """In a new process: the loop's result, whether it was cached, and whether a notice came."""
    environment = {
        n: value for n, value in os.environ.items() if n != "NUMBA_CACHE_DIR"
    } | variables
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=package.parent,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return *json.loads(done.stdout), done.stderr.count("compiling for this processor")


def test_cached_code_is_used_until_a_callee_changes(package):
    assert run(package) == (14, False, 1)
    assert run(package) == (14, True, 0)
    (package / "pipeline" / "callee.py").write_text(CALLEE.format(3))
    assert run(package) == (21, False, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is elsewhere")
def test_loops_run_where_no_cache_can_be_written(package):
    # A file in the way stops even root, whom no permission does.
    blocked = package / "backend" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run(package, **folders) == (14, False, 1)
    assert not list(package.parent.rglob("*.nbi"))
