"""Where the default model's time goes on a GPU, stage by stage."""

from __future__ import annotations

import time
from functools import partial

import numpy as np

from benchmarks.common import print_table
from benchmarks.gpu_bench import Bench, name_of
from benchmarks.stages import stage_times
from gpudetect import Detector
from gpudetect.backend.protocol import Backend, Primitives
from gpudetect.classify import classify
from gpudetect.describe import describe
from gpudetect.backend.planes import Frame
from gpudetect.table import Table


def stages(bench: Bench) -> None:
    """One frame, with a wait after each stage, beside the CPU."""
    ours, cpu = Detector(backend=bench.backend), Detector(backend="numpy")
    frames = bench.frames(bench.usual)
    times = [stage_times(detector, frames, bench.rounds) for detector in (ours, cpu)]
    rows = [[stage, *(f"{t[stage]:.2f}" for t in times)] for stage in times[0]]
    print_table(f"Stages at {name_of(bench.usual)}, in ms", ["Stage", "cuda", "numpy"], rows)
    _classifier_places(ours, cpu.backend, frames[0], bench.rounds)


def _classifier_places(ours: Detector, cpu: Backend, image: np.ndarray, rounds: int) -> None:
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
    print_table("Classifiers, in ms", header, rows)
