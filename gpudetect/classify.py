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
    parts = list(described.values())
    if layer.late_fusion:
        parts = [classifiers[f"{layer.name}.{n}"](ops, x)[:, None] for n, x in described.items()]
    if layer.scan:
        scanner, rows = classifiers[f"{layer.name}.scanner"], layer.descriptors["context"]["rows"]
        parts.append(scanned(ops, scanner, described["context"], rows))
    return classifiers[layer.name](ops, side_by_side(ops, parts))


def side_by_side(ops: Primitives, parts: list[Array]) -> Array:
    """Several (N, D) descriptors as one."""
    return parts[0] if len(parts) == 1 else ops.xp.concatenate(parts, axis=1)
