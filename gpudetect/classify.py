"""Classification of regions: one layer of a cascade, with early or late fusion."""

from __future__ import annotations

from collections.abc import Mapping

from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import Classifier
from gpudetect.scanning import scanned
from gpudetect.settings import Layer
from gpudetect.table import Array


def classify(
    ops: Primitives,
    layer: Layer,
    classifiers: Mapping[str, Classifier],
    described: dict[str, Array],
) -> Array:
    """(N,) decision values from a layer's descriptors (Fabrizio, figure 12)."""

    def decide(*blocks: Array) -> Array:
        parts, named = list(blocks), dict(zip(described, blocks, strict=True))
        if layer.late_fusion:
            parts = [classifiers[f"{layer.name}.{n}"](ops, x)[:, None] for n, x in named.items()]
        if layer.scan:
            scanner = classifiers[f"{layer.name}.scanner"]
            rows = layer.descriptors["context"]["rows"]
            parts.append(scanned(ops, scanner, named["context"], rows))
        return classifiers[layer.name](ops, side_by_side(ops, parts))

    return ops.by_rows(decide, *described.values())


def on_parts(ops: Primitives, classifier: Classifier, parts: list[Array]) -> Array:
    """A classifier's outputs for descriptors that are put `side_by_side` a block at a time."""
    return ops.by_rows(lambda *blocks: classifier(ops, side_by_side(ops, list(blocks))), *parts)


def side_by_side(ops: Primitives, parts: list[Array]) -> Array:
    """Several (N, D) descriptors as one."""
    return parts[0] if len(parts) == 1 else ops.xp.concatenate(parts, axis=1)
