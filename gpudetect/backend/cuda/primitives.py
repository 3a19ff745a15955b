"""The primitives, gathered from the modules that drive their kernels."""

from __future__ import annotations

from gpudetect.backend.cuda import labelling, niblack, patches, pyramid, runs, tables, toggle
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.protocol import Segmentation
from gpudetect.planes import Planes
from gpudetect.table import Array


class CudaPrimitives(Batch):
    """See `Primitives`."""

    pyramid = pyramid.pyramid
    toggle = toggle.toggle
    niblack = niblack.niblack
    merge_flat = runs.merge_flat
    sample = patches.sample
    hog = patches.hog
    repeat = tables.repeat
    neighbours = tables.neighbours
    components = tables.components
    reduce = tables.reduce

    def label(self, classes: Array, planes: Planes) -> Segmentation:
        """See `Primitives.label`."""
        return labelling.MaskSegmentation(self, classes, planes)
