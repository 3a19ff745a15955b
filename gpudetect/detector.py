"""The detector: images in, `Detections` out."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from gpudetect.backend import check_name, choose
from gpudetect.backend.batcher import Batcher
from gpudetect.backend.planes import Crop, Frame
from gpudetect.backend.protocol import Backend, Primitives
from gpudetect.detections import LEVELS, Detections, Level, check_level
from gpudetect.io import ImageLike, load_frame
from gpudetect.io.roi import Roi, cropped
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.bounded_trace import bounded_trace
from gpudetect.pipeline.choice import pipeline_for
from gpudetect.pipeline.exposure import in_any_light, second_exposures
from gpudetect.pipeline.ordering import in_reading_order
from gpudetect.pipeline.text import Text
from gpudetect.pipeline.trace import Stage

if TYPE_CHECKING:
    from gpudetect.video.sources import Streamable

R = TypeVar("R")


@dataclass(frozen=True)
class Trace:
    """One image's way through the pipeline, for `gpudetect explain` and `gpudetect eval`."""

    polarity: np.ndarray
    """(H, W) uint8: the full-size segmentation, 1 on dark regions and 2 on bright ones."""
    stages: list[Stage]
    found: dict[Level, Detections]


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

    def pipeline(self, finest: Level = "char") -> Pipeline:
        """The stages, as this detector configures them for boxes down to one level."""
        stages = pipeline_for(self.model)
        return stages(self.model, self.threshold, self.gamma, self.heights, finest == "char")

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
            image: A path, a file or its bytes, a Pillow image, or a NumPy, CuPy or DLPack array.
            level: ``line``, ``word`` or ``char``.
            channels: ``rgb`` or ``bgr``: the order of an array's colours.
            roi: The part to search, (left, top, right, bottom). Boxes are in the whole image.
        """
        return self.batcher(level=level, channels=channels, roi=roi).run(image)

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
        if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read"):
            raise TypeError("batch takes several images: call the detector itself for one")
        with self.batcher(level=level, channels=channels, roi=roi) as batcher:
            return [future.result() for future in batcher.map(images)]

    def batcher(
        self, *, level: Level = "line", channels: str = "rgb", roi: Roi | None = None
    ) -> Batcher[Detections]:
        """A `Batcher` to which images are submitted, each for its text or its error.

        >>> with Detector().batcher(level="word") as batcher:  # doctest: +SKIP
        ...     batcher.submit("street.jpg").result().xyxy
        """
        check_level(level)
        pipeline, depth = self.pipeline(level), LEVELS.index(level)

        def work(ops: Primitives, frames: Sequence[Frame]) -> list[Detections]:
            levels = map(_levels, in_any_light(pipeline, ops, frames), frames)
            return [next(islice(each, depth, None)) for each in levels]

        return self._batcher(work, channels, roi)

    def levels(
        self, image: ImageLike, *, channels: str = "rgb", roi: Roi | None = None
    ) -> dict[Level, Detections]:
        """The lines, words and characters of one image, linked by their ``parents``."""

        def work(ops: Primitives, frames: Sequence[Frame]) -> list[dict[Level, Detections]]:
            return list(map(_by_level, in_any_light(self.pipeline(), ops, frames), frames))

        return self._batcher(work, channels, roi).run(image)

    def stream(
        self,
        source: Streamable,
        *,
        level: Level = "line",
        channels: str = "rgb",
        roi: Roi | None = None,
        dpi: float | None = None,
        stride: int = 1,
        reconnect: float = np.inf,
        images: bool = False,
    ) -> Generator[Detections, None, None]:
        """The text in each frame of a video, camera, URL, folder or iterable, or of several.

        See `gpudetect.video.stream.Stream` for the options, and `gpudetect.io.read_pages` for a
        PDF's ``dpi``. A source that fails does not stop the others: its error is raised at the end.
        """
        from gpudetect.video.sources import resolve
        from gpudetect.video.stream import Stream

        inputs = resolve(source, channels=channels, dpi=dpi)
        return Stream(
            self, inputs, level, roi, stride, reconnect, images, threaded=True
        ).detections()

    def trace(self, image: ImageLike, *, channels: str = "rgb") -> Trace:
        """What each stage kept and dropped in one image.

        Of an image that is too costly to search whole, the stages are shown for the middle only.
        """

        def work(ops: Primitives, frames: Sequence[Frame]) -> list[Trace]:
            pipeline, (exposure,) = self.pipeline(), second_exposures(ops, frames)
            # A frame that is dim throughout shows nothing as it is.
            shown = frames[0]._replace(exposure=exposure if exposure and exposure.colour else None)
            polarity, stages, text = bounded_trace(ops, pipeline, shown)
            if exposure or text is None:
                (text,) = in_any_light(pipeline, ops, frames)
            return [Trace(polarity, stages, _by_level(text, *frames))]

        return self._batcher(work, channels, None).run(image)

    def _batcher(
        self, work: Callable[[Primitives, Sequence[Frame]], list[R]], channels: str, roi: Roi | None
    ) -> Batcher[R]:
        return Batcher(self.backend, lambda image: cropped(load_frame(image, channels), roi), work)


def _levels(text: Text, frame: Frame) -> Iterator[Detections]:
    """A frame's lines, then its words, then its characters, each made when it is asked for."""
    crop = frame.crop or Crop(0, 0, *frame.pixels.shape[1::-1])
    for level, (quads, scores, parents, tiles) in zip(
        LEVELS, in_reading_order(text, crop), strict=False
    ):
        size = crop.image_width, crop.image_height
        yield Detections(quads, scores, np.arange(len(quads)), parents, *size, level, tiles)


def _by_level(text: Text, frame: Frame) -> dict[Level, Detections]:
    return {found.level: found for found in _levels(text, frame)}
