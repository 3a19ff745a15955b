"""Descriptors of regions, by the names that models use for them."""

from __future__ import annotations

from collections.abc import Callable

from gpudetect.describe import appearance, moments, silhouette
from gpudetect.describe.context import context
from gpudetect.describe.fourier import fourier
from gpudetect.describe.polar import generic_fourier, polar
from gpudetect.describe.regions import Regions
from gpudetect.describe.shape import shape
from gpudetect.describe.zernike import pseudo_zernike, zernike
from gpudetect.settings import Parameters
from gpudetect.table import Array

ZINI: dict[str, Callable[..., Array]] = {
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
}
"""The twenty features of Zini's Table 1, in its order."""

DESCRIPTORS: dict[str, Callable[..., Array]] = ZINI | {
    "fourier": fourier,
    "pseudo-zernike": pseudo_zernike,
    "polar": polar,
    "shape": shape,
    "context": context,
    "detail": context,  # under another name, so that a layer can look at two scales
}


def describe(regions: Regions, descriptors: dict[str, Parameters]) -> dict[str, Array]:
    """Each named descriptor of the regions, as (N, D) float32, unless their table carries it."""
    carried = regions.table.columns
    return {
        name: carried[name] if name in carried else DESCRIPTORS[name](regions, **given)
        for name, given in descriptors.items()
    }
