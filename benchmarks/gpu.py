"""On a GPU: run the backend tests, then print its tables. Outputs are compared before any timing.

With --emulate the same code runs on the CPU emulator, to prove that it works. Those times say
nothing about a GPU.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import FULL_HD, machine
from benchmarks.gpu_bench import Bench
from benchmarks.gpu_kernels import kernels
from benchmarks.gpu_peer import peers
from benchmarks.gpu_speed import whole_calls
from benchmarks.gpu_stages import stages
from benchmarks.gpu_stock import stock
from gpudetect.backend.cuda import CudaBackend
from gpudetect.demo import sample
from gpudetect.io import load_rgb

TABLES = {"calls": whole_calls, "kernels": kernels, "stock": stock, "peer": peers, "stages": stages}
_SIZES = (1280, 720), FULL_HD, (3840, 2160)
_EMULATED_SIZE = 260, 70
_TEST_TOOLS = "pytest", "hypothesis", "skimage"


def main() -> None:
    """Exit with a failure if a test failed, or any output was wrong."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("images", type=Path, nargs="*", help="photographs; else the demo's")
    options.add_argument("--emulate", action="store_true")
    options.add_argument("--skip-tests", action="store_true")
    options.add_argument("--only", choices=TABLES, action="append", help="a table to print")
    given = options.parse_args()
    bench = _bench(given.images, given.emulate)
    print(f"{bench.backend.describe()}; {machine()}", flush=True)
    if not given.skip_tests:
        _test("emulated" if given.emulate else "gpu")
    for name in given.only or TABLES:
        _, *trouble = bench.row([name], 1, lambda name=name: TABLES[name](bench) or ())
        if trouble:
            print(f"\n{name}: {trouble[0]}")
    if bench.failures:
        raise SystemExit(f"\nThese failed: {'; '.join(bench.failures)}")


def _bench(images: list[Path], emulated: bool) -> Bench:
    demo = sample()[0][120:190, 360:620] if emulated else sample()[0]
    pictures = [load_rgb(path) for path in images] or [demo]
    if emulated:
        from tests.emulator import emulated_backend

        print("EMULATED: these times are not a GPU's.")
        sizes = [_EMULATED_SIZE], _EMULATED_SIZE
        return Bench(emulated_backend(), pictures, *sizes, 1, emulated=True, frames_a_batch=2)
    try:
        return Bench(CudaBackend(), pictures, _SIZES, FULL_HD, 20)
    except RuntimeError as error:
        raise SystemExit(f"This needs a GPU, or --emulate: {error}") from error


def _test(backend: str) -> None:
    if missing := [name for name in _TEST_TOOLS if find_spec(name) is None]:
        print(f"The backend tests were skipped: they need {', '.join(missing)}.")
        return
    command = [sys.executable, "-m", "pytest", "-q", "-k", backend, "tests/backend"]
    if subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode:
        raise SystemExit("The backend tests failed, so nothing was timed. See --skip-tests.")


if __name__ == "__main__":
    main()
