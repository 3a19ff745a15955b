"""The result of detecting text in one image."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from gpudetect.io import ImageLike, load_rgb
from gpudetect.pipeline.masks import MaskTiles

Level = Literal["line", "word", "char"]
LEVELS: tuple[Level, ...] = get_args(Level)


def check_level(level: str) -> None:
    """Raise `ValueError` unless this names a level."""
    if level not in LEVELS:
        raise ValueError(f"level must be one of {', '.join(LEVELS)}, not {level!r}")


@dataclass(frozen=True, eq=False)
class Detections:
    """The text of one image at one level, in reading order. It indexes like an array.

    >>> found = Detector()("street.jpg", level="word")  # doctest: +SKIP
    >>> found[found.scores > 0.8].xyxy  # doctest: +SKIP
    """

    quads: np.ndarray
    """(N, 4, 2) float32 corners in pixels, clockwise from the top left."""
    scores: np.ndarray
    """(N,) float32, from 0 to 1."""
    ids: np.ndarray
    """(N,) int64: each box's position in the whole result of its level. Indexing keeps it."""
    parents: np.ndarray
    """(N,) int64: the id of a character's word, or of a word's line. -1 for lines."""
    width: int
    height: int
    level: Level = "line"
    mask_tiles: MaskTiles = field(default_factory=MaskTiles.empty, repr=False)
    source: str | None = None
    """From `Detector.stream`: the file, camera or URL, without any password."""
    page: int | None = None
    """Counted from 1, in a TIFF of several pages."""
    frame: int | None = None
    """Counted from 0 in a video, with the frames that were skipped or dropped."""
    time: float | None = None
    """Seconds from the start of a video."""
    tracks: np.ndarray | None = None
    """(N,) int64 in a video: an id that the same text keeps from frame to frame of its source."""
    dropped: int | None = None
    """From a live source: how many frames were dropped since the one before this."""
    image: np.ndarray | None = field(default=None, repr=False)
    """The upright RGB picture, if `Detector.stream` was asked for ``images``."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> Detections:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self,
            quads=self.quads[rows],
            scores=self.scores[rows],
            ids=self.ids[rows],
            parents=self.parents[rows],
            tracks=None if self.tracks is None else self.tracks[rows],
        )

    def _repr_html_(self) -> str:
        from gpudetect.viz.notebook import as_html

        return as_html(self.quads, self.scores, self.ids, self.level, (self.width, self.height))

    @property
    def xyxy(self) -> np.ndarray:
        """(N, 4) upright boxes around the quads: left, top, right, bottom."""
        return np.concatenate([self.quads.min(axis=1), self.quads.max(axis=1)], axis=1)

    def mask(self) -> np.ndarray:
        """(H, W) bool: the pixels of the characters in these detections."""
        return self.mask_tiles.paint(self.ids, self.height, self.width)

    def crops(
        self, image: ImageLike, *, margin: float = 0.1, channels: str = "rgb"
    ) -> list[np.ndarray]:
        """Each box cut out of ``image`` and straightened, as RGB arrays.

        ``margin`` is added on every side, as a share of the box's shorter side.
        """
        from gpudetect.viz.drawing import crops

        return crops(self._pixels(image, channels), self.quads, margin)

    def draw(self, image: ImageLike, *, channels: str = "rgb") -> np.ndarray:
        """An RGB copy of ``image`` with the boxes outlined."""
        from gpudetect.viz.drawing import draw

        return draw(self._pixels(image, channels), self.quads, self.tracks)

    def _pixels(self, image: ImageLike, channels: str) -> np.ndarray:
        pixels = load_rgb(image, channels)
        height, width = pixels.shape[:2]
        if (width, height) != (self.width, self.height):
            raise ValueError(
                f"the boxes were found in a {self.width}x{self.height} image, "
                f"and this one is {width}x{height}"
            )
        return pixels
