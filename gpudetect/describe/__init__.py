"""Descriptors of regions, by the names that models use for them."""

from __future__ import annotations

from collections.abc import Callable

from gpudetect.describe.context import context
from gpudetect.describe.fourier import fourier
from gpudetect.describe.polar import polar
from gpudetect.describe.regions import Regions
from gpudetect.describe.shape import shape
from gpudetect.describe.zernike import pseudo_zernike
from gpudetect.settings import Parameters
from gpudetect.table import Array

DESCRIPTORS: dict[str, Callable[..., Array]] = {
    "fourier": fourier,
    "pseudo-zernike": pseudo_zernike,
    "polar": polar,
    "shape": shape,
    "context": context,
}


def describe(regions: Regions, descriptors: dict[str, Parameters]) -> dict[str, Array]:
    """Each named descriptor of the regions, as (N, D) float32, unless their table carries it."""
    carried = regions.table.columns
    return {
        name: carried[name] if name in carried else DESCRIPTORS[name](regions, **given)
        for name, given in descriptors.items()
    }
