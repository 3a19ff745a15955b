"""Installed outside the checkout, the package runs and finds its kernels and weights."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PROBE = """
import json
from gpudetect import model
from gpudetect.backend.cuda import source
kernels = source.kernel_folder()
print(json.dumps([model.__file__, str(kernels), model.shipped_models(), source.assemble()]))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    """By way of the source distribution, so that it is checked too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    return wheel, [path.relative_to(ROOT) for path in ROOT.glob("kernels/*")]


def git_url(_folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git and a git checkout")
    kernels = run("git", "ls-tree", "--name-only", "HEAD", "kernels/", cwd=ROOT)
    return f"git+{ROOT.as_uri()}", [*map(Path, kernels.split())]


@pytest.mark.parametrize("origin", [built_wheel, git_url])
def test_an_installed_copy_is_whole_and_runs(tmp_path, origin):
    requirement, kernel_files = origin(tmp_path / "dist")
    site = tmp_path / "site"
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {
        "bin",
        "gpudetect",
    }

    environment = os.environ | {"PYTHONPATH": str(site), "GPUDETECT_BACKEND": "numpy"}
    there = {"cwd": tmp_path, "env": environment}
    module, kernels, models, source = json.loads(run(sys.executable, "-c", PROBE, **there))
    assert Path(module).is_relative_to(site)
    assert Path(kernels) == site / "gpudetect" / "kernels"
    assert {path.name for path in Path(kernels).iterdir()} == {path.name for path in kernel_files}
    assert "__global__" in source
    assert "fabrizio" in models

    if origin is git_url:  # The same code again, and a new copy takes long to compile.
        assert "demo" in run(site / "bin" / "gpudetect", "--help", **there)
        return
    assert len(json.loads(run(site / "bin" / "gpudetect", "demo", **there))["detections"]) >= 5
    assert (tmp_path / "gpudetect-demo.png").is_file()
