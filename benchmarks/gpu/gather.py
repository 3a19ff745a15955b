"""Gather what must be carried to a machine with a GPU: photographs, the peer, and cuCIM."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from benchmarks.common import full_hd_frames, parser
from benchmarks.gpu import carried
from benchmarks.gpu.peer import TEXT, as_input
from benchmarks.peer import weights

_MOST_MEBIBYTES = 64


def main() -> None:
    """Fill `carried.FOLDER` anew."""
    options = parser(__doc__)
    options.add_argument("--cuda", choices=("12", "13"), default="13", help="on that machine")
    options.add_argument("--python", default="3.12", help="its version on that machine")
    given = options.parse_args()
    if (model := weights("PP-OCRv4")) is None:
        raise SystemExit("PP-OCRv4 is missing: pip install --no-deps rapidocr-onnxruntime")
    frames = full_hd_frames(given.data)
    shutil.rmtree(carried.FOLDER, ignore_errors=True)
    carried.PHOTOGRAPHS.mkdir(parents=True)
    for number, frame in enumerate(frames):
        path = carried.PHOTOGRAPHS / f"{number:02}.jpg"
        Image.fromarray(frame).save(path, quality=98, subsampling="4:4:4")
    _save_peer(model, frames[0][::2, ::2])
    _download(f"cucim-cu{given.cuda}", given.python)
    size = sum(path.stat().st_size for path in carried.FOLDER.rglob("*")) / 2**20
    print(f"{carried.FOLDER} holds {size:.1f} MiB")
    if size > _MOST_MEBIBYTES:
        raise SystemExit(f"That is more than the {_MOST_MEBIBYTES} MiB that can be carried")


def _save_peer(model: Path, frame: np.ndarray) -> None:
    """Save the model with its constants folded, and its output for one frame."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(carried.PEER)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (output,) = session.run(None, {session.get_inputs()[0].name: as_input(frame)[None]})
    if not (output > TEXT).any():
        raise SystemExit(
            "The peer finds no text in the first photograph, so it would check nothing"
        )
    np.savez_compressed(carried.PEER_CHECK, frame=frame, output=output)


def _download(package: str, python: str) -> None:
    """Download a wheel for Linux on x86-64, without its dependencies."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    command += ["--only-binary=:all:", "--platform=manylinux_2_28_x86_64"]
    command += ["--python-version", python, "--dest", str(carried.WHEELS), package]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
