"""The detector: images in, `Detections` out."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.backend import check_name, choose
from gpudetect.backend.batches import run_batches
from gpudetect.detections import Detections, Level, check_level
from gpudetect.io import load_frame
from gpudetect.io.arrays import array_frame
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.pipeline import Pipeline
from gpudetect.planes import Frame
from gpudetect.results import View, assemble
from gpudetect.trace import Trace, trace

if TYPE_CHECKING:
    from gpudetect.backend.protocol import Backend
    from gpudetect.io import ImageLike
    from gpudetect.video.sources import Streamable

Roi = tuple[int, int, int, int]


class Detector:
    """Finds text in images. Threads may share one, and it can be pickled.

    Args:
        model: The name of a shipped model, a model file, or a `Model`.
        backend: ``auto``, ``numpy``, ``cuda``, or ``cuda:N`` for the GPU of that number. The device
            is opened at first use.
        threshold: The least score of a line, from 0 to 1. The default is the model's own.
        gamma: The camera's gamma, if known: 1 for linear sensors, about 2.2 for photographs.
        heights: The least and greatest height of the text wanted, in pixels.

    >>> Detector()("street.jpg", level="word").xyxy  # doctest: +SKIP
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = DEFAULT_MODEL,
        backend: str | Backend = "auto",
        *,
        threshold: float | None = None,
        gamma: float | None = None,
        heights: tuple[float, float] | None = None,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"threshold must be from 0 to 1, not {threshold}")
        if gamma is not None and not 0 < gamma < np.inf:
            raise ValueError(f"gamma must be positive, not {gamma}")
        if heights is not None and not 0 <= heights[0] <= heights[1]:
            raise ValueError(f"heights must be (least, greatest), not {heights}")
        self._backend = check_name(backend) if isinstance(backend, str) else backend
        self.model = model if isinstance(model, Model) else Model.load(model)
        self.threshold = self.model.settings.threshold if threshold is None else threshold
        self.gamma, self.heights = gamma, heights

    @property
    def backend(self) -> Backend:
        """Where the work runs."""
        return choose(self._backend)[0] if isinstance(self._backend, str) else self._backend

    @property
    def backend_name(self) -> str:
        """The backend as it was asked for. Unlike `backend`, this opens no device."""
        return self._backend if isinstance(self._backend, str) else self._backend.name

    @property
    def pipeline(self) -> Pipeline:
        """The stages, as this detector configures them."""
        return Pipeline(self.model, self.threshold, self.gamma, self.heights)

    def __call__(
        self,
        image: ImageLike,
        *,
        level: Level = "line",
        channels: str = "rgb",
        roi: Roi | None = None,
    ) -> Detections:
        """The text in one image.

        Args:
            image: A path, a file's bytes, a Pillow image, or a NumPy, CuPy or DLPack array.
            level: ``line``, ``word`` or ``char``.
            channels: ``rgb`` or ``bgr``: the order of an array's colours.
            roi: The part to search, (left, top, right, bottom). Boxes are in the whole image.
        """
        return self.batch([image], level=level, channels=channels, roi=roi)[0]

    def batch(
        self,
        images: Iterable[ImageLike],
        *,
        level: Level = "line",
        channels: str = "rgb",
        roi: Roi | None = None,
    ) -> list[Detections]:
        """The text in each of several images, of any sizes. A GPU takes many at once.

        Arrays are read where they are, so they must not change until this returns.
        """
        check_level(level)
        if isinstance(images, str | bytes | os.PathLike):
            raise TypeError("batch takes several images: call the detector itself for one")
        return [found[level] for found in self._detect(images, channels, roi, level)]

    def levels(
        self, image: ImageLike, *, channels: str = "rgb", roi: Roi | None = None
    ) -> dict[Level, Detections]:
        """The lines, words and characters of one image, linked by their ``parents``."""
        (found,) = self._detect([image], channels, roi, "char")
        return found

    def stream(
        self,
        source: Streamable,
        *,
        level: Level = "line",
        channels: str = "rgb",
        roi: Roi | None = None,
        stride: int = 1,
        reconnect: float = np.inf,
        images: bool = False,
    ) -> Generator[Detections, None, None]:
        """The text in each frame of a video, camera, URL, folder or iterable, or of several.

        See `gpudetect.video.stream.Stream` for the options. A source that fails does not stop the
        others: its error is raised when they have ended.
        """
        from gpudetect.video.sources import resolve
        from gpudetect.video.stream import Stream

        inputs = resolve(source, channels=channels)
        return Stream(self, inputs, level, roi, stride, reconnect, images).detections()

    def trace(self, image: ImageLike, *, channels: str = "rgb") -> Trace:
        """What each stage kept and dropped in one image."""
        return trace(self.backend, self.pipeline, load_frame(image, channels))

    def _detect(
        self, images: Iterable[ImageLike], channels: str, roi: Roi | None, finest: Level
    ) -> Iterator[dict[Level, Detections]]:
        pipeline = replace(self.pipeline, characters=finest == "char")
        views: deque[View] = deque()

        def frames() -> Iterator[Frame]:
            for image in images:
                frame, view = _cut(load_frame(image, channels), roi)
                views.append(view)
                yield frame

        for count, tables in run_batches(self.backend, pipeline, frames()):
            yield from assemble(tables, [views.popleft() for _ in range(count)])


def check_roi(roi: Roi | None, name: str = "roi") -> None:
    """Raise `ValueError` if this could be a part of no image."""
    if roi and (roi[0] >= roi[2] or roi[1] >= roi[3]):
        raise ValueError(f"{name} must be left, top, right and bottom, not {roi}")


def _cut(frame: Frame, roi: Roi | None) -> tuple[Frame, View]:
    height, width = frame.pixels.shape[:2]
    if roi is None:
        return frame, View(width, height)
    left, top, right, bottom = np.clip(np.rint(roi), 0, (width, height) * 2).astype(int).tolist()
    if left >= right or top >= bottom:
        raise ValueError(f"the region {tuple(roi)} holds no pixel of a {width}x{height} image")
    part = array_frame(frame.pixels[top:bottom, left:right], bgr=frame.bgr)
    return part, View(width, height, left, top)
