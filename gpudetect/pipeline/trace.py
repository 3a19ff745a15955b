"""What each stage of a pipeline kept and dropped in one image."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.backend.threads import alone
from gpudetect.pipeline import geometry
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.text import Text


class Stage(NamedTuple):
    """The candidates after one stage, as (N, 4, 2) quads in the image's pixels."""

    name: str
    kept: np.ndarray
    dropped: np.ndarray
    lines: bool
    """Whether the candidates are whole lines, not regions."""


def trace(
    ops: Primitives, pipeline: Pipeline, frame: Frame
) -> tuple[np.ndarray, list[Stage], Text]:
    """Run a pipeline on one frame: the polarity of each pixel's region, the stages, the text."""
    regions = pipeline.segment(ops, [frame])
    recorder = _Recorder(regions, ["segmentation", *pipeline.region_stages, *pipeline.line_stages])
    with alone():  # So that the parts of a stage are told in order.
        (text,) = replace(pipeline, observer=recorder).find_text(regions)
    every = np.arange(len(regions.table))
    recorder.regions("segmentation", every, every)
    painted = regions.segmentation.painted(regions.table["polarity"].astype(np.uint8))
    polarity = ops.download(regions.pyramid.planes.view(painted, 0))
    ops.wait()
    stages = [
        Stage(name, _quads(kept), _quads(dropped), name in pipeline.line_stages)
        for name, (kept, dropped) in recorder.rects.items()
    ]
    return polarity.copy(), stages, text


class _Recorder:
    """An `Observer` that keeps, by stage, the rectangles that stayed and those that did not."""

    def __init__(self, regions: Regions, stages: list[str]) -> None:
        self._regions = regions
        self.rects: dict[str, tuple[list, list]] = {name: ([], []) for name in stages}

    def regions(self, stage: str, given: np.ndarray, kept: np.ndarray) -> None:
        self.lines(stage, self._regions.cutouts(given), np.isin(given, kept))

    def lines(self, stage: str, given: np.ndarray, kept: np.ndarray | None = None) -> None:
        kept = np.ones(len(given), bool) if kept is None else kept
        self.rects[stage][0].append(given["rect"][kept])
        self.rects[stage][1].append(given["rect"][~kept])


def _quads(rects: list[np.ndarray]) -> np.ndarray:
    return geometry.corners(
        geometry.columns_of(np.concatenate([np.zeros((0, 6), np.float32), *rects]))
    )
