"""The papers' descriptors of regions, by the names that models use for them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.model.settings import Parameters
from gpudetect.pipeline.papers import appearance, moments, silhouette
from gpudetect.pipeline.papers.fourier import fourier
from gpudetect.pipeline.papers.polar import generic_fourier, polar
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.zernike import pseudo_zernike, zernike

DESCRIPTORS: dict[str, Callable[..., Array]] = {
    # Zini, Table 1
    "aspect ratio": silhouette.aspect_ratio,
    "occupy ratio": silhouette.occupy_ratio,
    "edge contrast": appearance.edge_contrast,
    "homogeneity": appearance.homogeneity,
    "homogeneity (variant)": appearance.homogeneity_wide,
    "edge symmetry": appearance.edge_symmetry,
    "run length": silhouette.run_length,
    "direction variations": silhouette.direction_variations,
    "roughness (open)": silhouette.roughness_open,
    "roughness (close)": silhouette.roughness_close,
    "holes": silhouette.holes,
    "perimeter length": silhouette.perimeter_length,
    "correlation 1": silhouette.correlation_mean,
    "correlation 2": silhouette.correlation_min,
    "correlation 3": silhouette.correlation_lines,
    "stroke width": silhouette.stroke_width,
    "zernike": zernike,
    "generic fourier": generic_fourier,
    "central moments": moments.central_moments,
    "hu moments": moments.hu_moments,
    # Fabrizio, section 4.2
    "fourier": fourier,
    "pseudo-zernike": pseudo_zernike,
    "polar": polar,
}


def describe(shapes: Shapes, descriptors: dict[str, Parameters]) -> dict[str, Array]:
    """Each named descriptor of the regions, as (N, D) float32 on the backend.

    One that needs no pixels is worked out on the host.
    """
    found = {name: DESCRIPTORS[name](shapes, **given) for name, given in descriptors.items()}
    return {n: shapes.ops.upload(x) if isinstance(x, np.ndarray) else x for n, x in found.items()}
