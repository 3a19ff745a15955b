"""The primitives, gathered from the modules that drive their kernels."""

from __future__ import annotations

from gpudetect.backend.arrays import Array
from gpudetect.backend.cuda import frames, labelling, networks, patches, pyramid, runs, thresholds
from gpudetect.backend.cuda.batch import Batch
from gpudetect.backend.planes import Planes
from gpudetect.backend.protocol import Accountant, Segmentation


class CudaPrimitives(Batch):
    """See `Primitives`."""

    subsample = frames.subsample
    pyramid = pyramid.pyramid
    toggle = thresholds.toggle
    niblack = thresholds.niblack
    merge_flat = runs.merge_flat
    sample = patches.sample
    hog = patches.hog
    slices = patches.slices
    strip_columns = patches.strip_columns
    windows = patches.windows
    predict = networks.predict
    pool = networks.pool
    product = networks.product

    def label(
        self, classes: Array, planes: Planes, accountant: Accountant | None = None
    ) -> Segmentation:
        """See `Primitives.label`."""
        return labelling.MaskSegmentation(self, classes, planes, accountant)
