"""Everything on the CPU: the peers, the stages, every feature, and growth with size."""

from __future__ import annotations

import os

from benchmarks import compare, features, growth, peer, stages
from benchmarks.common import machine, parser

PARTS = {"compare": compare, "stages": stages, "features": features, "growth": growth}

if __name__ == "__main__":
    options = compare.arguments(parser(__doc__))
    options.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    given = options.parse_args()
    os.environ["GPUDETECT_BACKEND"] = "numpy"
    print(machine(*peer.PACKAGES, "av"))
    for part in given.only:
        PARTS[part].report(given)
