"""What each stage of the pipeline kept and dropped in one image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpudetect.backend.protocol import Backend, Primitives
from gpudetect.detections import Detections, Level
from gpudetect.pipeline import Pipeline
from gpudetect.planes import Frame
from gpudetect.results import View, assemble, quads_of
from gpudetect.segment import locate
from gpudetect.table import Array, Table


class Stage(NamedTuple):
    """The candidates after one stage, as (N, 4, 2) quads in the image's pixels."""

    name: str
    kept: np.ndarray
    dropped: np.ndarray
    lines: bool
    """Whether the candidates are whole lines, not regions."""


@dataclass(frozen=True)
class Trace:
    """One image's way through the pipeline, for `gpudetect explain` and `gpudetect eval`."""

    polarity: np.ndarray
    """(H, W) uint8: the full-size segmentation, 1 on dark regions and 2 on bright ones."""
    stages: list[Stage]
    found: dict[Level, Detections]


def trace(backend: Backend, pipeline: Pipeline, frame: Frame) -> Trace:
    """Run the pipeline on one frame, and bring every stage's candidates back."""
    height, width = frame.pixels.shape[:2]
    seen: dict[str, Table] = {}

    def job(ops: Primitives) -> dict[str, Table]:
        xp = ops.xp

        def observe(stage: str, table: Table, kept: Array | None) -> None:
            seen[stage] = table.assign(kept=xp.ones(table.capacity, bool) if kept is None else kept)

        watched = replace(pipeline, observe=observe)
        regions = watched.segment(ops, [frame])
        tables = watched.finish(watched.filter(regions))
        for stage, table in seen.items():
            placed = table if "rect" in table.columns else locate(regions.pyramid, table)
            tables[f"stage {stage}"] = placed.only("rect", "kept")
        polarity = regions.segmentation.painted(regions.table["polarity"].astype(xp.uint8))
        rows = ops.upload(np.array([height], np.int32))
        tables["picture"] = Table(
            {"polarity": regions.pyramid.planes.view(polarity, 0).copy()}, rows
        )
        return tables

    tables = backend.run(job)
    stages, alive = [], None
    for name, table in seen.items():
        quads, kept = quads_of(tables[f"stage {name}"]["rect"]), tables[f"stage {name}"]["kept"]
        lines = "area" not in table.columns
        # Lines are judged several times before any is removed from their table.
        dropped = (
            ~kept & alive if lines and alive is not None and len(alive) == len(kept) else ~kept
        )
        stages.append(Stage(name, quads[kept], quads[dropped], lines))
        alive = kept if lines else None
    found = assemble(tables, [View(width, height)])[0]
    return Trace(tables["picture"]["polarity"], stages, found)
