"""On a GPU: run the backend tests, compare boxes with the CPU's, then time every stage.

With --emulate the same code runs on the CPU emulator, to prove that it works. Those times say
nothing about a GPU.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import FULL_HD, machine, milliseconds, print_table
from benchmarks.stages import stage_times
from gpudetect import BackendError, Detector
from gpudetect.backend import choose
from gpudetect.backend.protocol import Backend, Primitives
from gpudetect.classify import classify
from gpudetect.demo import sample
from gpudetect.describe import describe
from gpudetect.io import load_rgb
from gpudetect.model import shipped_models
from gpudetect.planes import Frame
from gpudetect.table import Table
from tests.backend.helpers import matches


def main() -> None:
    """Print the tables, or stop at the first disagreement."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument(
        "images", type=Path, nargs="*", help="photographs; else the demo's picture"
    )
    options.add_argument("--emulate", action="store_true")
    options.add_argument("--skip-tests", action="store_true")
    given = options.parse_args()
    if given.emulate:
        from tests.emulator import emulated_backend

        backend, size, rounds, batch = emulated_backend(), (768, 432), 1, 2
        print("EMULATED: these times are not a GPU's.")
    else:
        try:
            backend, size, rounds, batch = choose("cuda")[0], FULL_HD, 20, 32
        except BackendError as error:
            raise SystemExit(str(error)) from error
    print(f"{backend.describe()}; {machine()}", flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "tests/backend"]
    if not given.skip_tests and subprocess.run(tests, check=False).returncode:
        raise SystemExit("The backend tests failed, so nothing was timed.")

    pictures = [load_rgb(path) for path in given.images] or [sample()[0]]
    frames = [np.asarray(Image.fromarray(picture).resize(size)) for picture in pictures]
    for model in shipped_models():
        ours, cpu = Detector(model, backend), Detector(model, "numpy")
        _compare(model, ours, cpu, frames)
        many = (frames * batch)[:batch]
        rows = [
            [
                d.backend.name,
                f"{milliseconds(d, frames, rounds):.2f}",
                f"{1000 * batch / milliseconds(d.batch, [many], min(rounds, 3)):.0f}",
            ]
            for d in (ours, cpu)
        ]
        header = ["Backend", "ms for one frame", f"Frames a second, {batch} at once"]
        print_table(f"{model} at {size[0]}x{size[1]}, host array to host boxes", header, rows)
        times = [stage_times(d, frames, rounds) for d in (ours, cpu)]
        rows = [[stage, *(f"{t[stage]:.2f}" for t in times)] for stage in times[0]]
        print_table(f"Stages of {model}, in ms", ["Stage", "cuda", "numpy"], rows)
        _classifier_places(model, ours, cpu.backend, frames[0], rounds)


def _compare(model: str, ours: Detector, cpu: Detector, frames: list[np.ndarray]) -> None:
    found, expected = ([d.xyxy for d in each.batch(frames, level="word")] for each in (ours, cpu))
    same, total = (
        sum(map(matches, found, expected)),
        max(sum(map(len, x)) for x in (found, expected)),
    )
    print(f"\n{model}: {same} of {total} words are the CPU's at IoU 0.95")
    if same < 0.995 * total:
        raise SystemExit("The backends disagree, so nothing more was timed.")


def _classifier_places(
    model: str, ours: Detector, cpu: Backend, image: np.ndarray, rounds: int
) -> None:
    """Each layer's classifiers on the device, and on descriptors brought to the host."""
    pipeline, classifiers = ours.pipeline, ours.model.classifiers
    times: dict[str, list[tuple[float, float]]] = {}

    def job(ops: Primitives) -> dict[str, Table]:
        regions = pipeline.filter(pipeline.segment(ops, [Frame(image)]))
        for layer in ours.model.settings.layers:
            described = describe(regions, layer.descriptors)
            ops.synchronize()
            start = time.perf_counter()
            classify(ops, layer, classifiers, described)
            ops.synchronize()
            middle = time.perf_counter()
            count = int(regions.table.count.get()[0])
            fetched = {name: x[:count].get() for name, x in described.items()}
            ops.upload(
                cpu.run(partial(classify, layer=layer, classifiers=classifiers, described=fetched))
            )
            ops.synchronize()
            times.setdefault(layer.name, []).append((middle - start, time.perf_counter() - middle))
            regions = pipeline.classify(regions, layer)
        return {"regions": regions.table.only("id")}

    for _ in range(rounds):
        ours.backend.run(job)
    rows = [
        [name, *(f"{t:.2f}" for t in 1000 * np.median(ts, axis=0))] for name, ts in times.items()
    ]
    header = ["Layer", "On the device", "Transferred to the host, and back"]
    print_table(f"Classifiers of {model}, in ms", header, rows)


if __name__ == "__main__":
    main()
