"""Time the CUDA backend beside its peers, run its tests, and print the figures against targets.

The exit status is 1 if any row was skipped, any output was wrong, or any test did not pass.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.common import machine
from benchmarks.gpu import backend_tests, calls, carried, kernels, peer, stock
from benchmarks.gpu.bench import REHEARSAL, STANDARD, Bench
from benchmarks.gpu.parts import Part, run_parts
from benchmarks.gpu.results import Results, print_summary
from gpudetect.backend.cuda import CudaBackend

PARTS = {
    "calls": Part(calls.report, 3),
    "stock": Part(stock.report, 2),
    "kernels": Part(kernels.report, 1),
    "tests": Part(backend_tests.report, 3),
    # Compiling the peer is the longest step, so it comes last and has all the time that is left.
    "peer": Part(peer.report, 4),
}


def main() -> None:
    """Run it."""
    given = _arguments()
    try:
        photographs = carried.photographs_in(given.photographs)
    except ValueError as error:
        raise SystemExit(f"{error}. See --photographs, and {carried.GATHER}") from None
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        results = Results(Path(folder) / "results.jsonl")
        sys.path[1:1] = carried.unpacked_wheels(Path(folder))
        plan = REHEARSAL if given.rehearse else STANDARD
        bench = Bench(CudaBackend, photographs, plan, results)
        parts = {name: part for name, part in PARTS.items() if name in given.only}
        run_parts(parts, bench, 60 * given.minutes)
        print_summary(results)
        if given.rehearse:
            print("\nREHEARSAL: small frames, and the peer on the CPU. These figures mean nothing.")
        sys.exit(bool(results.problems()))


def _arguments() -> argparse.Namespace:
    options = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    options.add_argument(
        "--photographs",
        type=Path,
        default=carried.PHOTOGRAPHS,
        metavar="FOLDER",
        help="real photographs with text, of 1920x1080 or more (default: those gathered)",
    )
    options.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--minutes", type=float, default=9.5, help="the limit for the whole call")
    options.add_argument(
        "--rehearse", action="store_true", help="a token amount of work, for a mock of CUDA"
    )
    return options.parse_args()


if __name__ == "__main__":
    main()
