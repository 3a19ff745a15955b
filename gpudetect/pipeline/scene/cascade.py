"""The cascade: layers of networks that each drop some regions, and refine the others' poses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpudetect.backend.arrays import Array, Features, Network, Rows
from gpudetect.backend.hog import SLICE, Grid
from gpudetect.backend.protocol import Primitives
from gpudetect.model import Model
from gpudetect.model.settings import Layer
from gpudetect.pipeline.describe.patches import context
from gpudetect.pipeline.records import join_records
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.scene.pose import apply_deltas, first_poses


class Candidates(NamedTuple):
    """The regions that the layers so far have kept, in ascending order of their ids."""

    ids: np.ndarray
    poses: np.ndarray
    """`CUTOUT` records."""
    scores: np.ndarray
    """(N, layers) float32: the logit that each layer gave."""
    carried: dict[str, Features]
    """The descriptors that the last layer handed on, by name."""

    @classmethod
    def of(cls, regions: Regions, ids: np.ndarray, scores: np.ndarray | None = None) -> Candidates:
        """Regions with their first poses."""
        scores = np.empty((len(ids), 0), np.float32) if scores is None else scores
        return cls(ids, first_poses(regions, ids), scores, {})

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        """Several sets of candidates end to end, without their descriptors."""
        if len(parts) == 1:
            return parts[0]._replace(carried={})
        ids, poses, scores, _ = zip(*parts, strict=True)
        return cls(np.concatenate(ids), join_records(poses), np.concatenate(scores), {})

    def take(self, rows: np.ndarray) -> Candidates:
        """Those at these positions."""
        carried = {name: features.take(rows) for name, features in self.carried.items()}
        return Candidates(self.ids[rows], self.poses.take(rows), self.scores.take(rows, 0), carried)


def describe(regions: Regions, candidates: Candidates, layer: Layer) -> dict[str, Features]:
    """A layer's descriptors, by name: the region's ``shape``, or a HOG round its pose."""
    described = {}
    for name, grid in layer.descriptors.items():
        if name in candidates.carried:
            described[name] = candidates.carried[name]
        elif name == "shape":
            described[name] = regions.segmentation.shapes(candidates.ids)
        else:
            described[name] = Features(context(regions.pyramid, candidates.poses, **grid))
    return described


def encode_slices(ops: Primitives, encoder: Network, hog: Array, layer: Layer) -> Array:
    """(N, 2 F): an encoder's features of every slice of each ``context`` HOG, pooled.

    A network on a whole window must learn each stroke anew for each place where it can stand. A
    slice encoder learns it once, so it needs far fewer photographs.
    """
    grid = Grid(layer.descriptors["context"]["rows"], layer.descriptors["context"]["columns"])
    places = grid.columns - SLICE + 1
    return ops.pool(encoder, ops.slices(hog, grid), np.arange(len(hog)) * places, places)


def run_layer(regions: Regions, model: Model, candidates: Candidates, layer: Layer) -> Candidates:
    """The candidates that one layer accepts, with its logit and their new poses."""
    ops, described = regions.ops, describe(regions, candidates, layer)
    inputs = list(described.values())
    if layer.scan:
        hog, encoder = described["context"].dense(), model.slice_encoder(layer.name)
        inputs.append(Features(encode_slices(ops, encoder, hog, layer)))
    logits = ops.predict(model.network(layer.name), inputs)

    def pose_deltas(rows: Rows) -> list[np.ndarray]:
        if not layer.pose:
            return []
        chosen = [features.take(rows) for features in described.values()]
        return [ops.predict(model.network(f"{layer.name}.pose"), chosen)]

    rows, deltas = ops.where_selected(
        lambda: (logits[:, 0] > layer.threshold).nonzero()[0], pose_deltas
    )
    scores = np.concatenate([candidates.scores, logits], axis=1)
    carried = {name: described[name] for name in layer.carry}
    kept = Candidates(candidates.ids, candidates.poses, scores, carried).take(rows)
    if layer.pose:
        apply_deltas(kept.poses, deltas[0])
    return kept
