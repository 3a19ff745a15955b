"""Where a picture's boxes come from, and reading a video twice to get them ahead of its frames."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Protocol

import numpy as np

from gpudetect.io import ImageError
from gpudetect.video.pictures import Picture


class BoxSource(Protocol):
    """Says what to hide, as `BOX` records."""

    def in_still(self, picture: Picture) -> np.ndarray:
        """The boxes of an image or a page."""

    def in_frames(self, pictures: Iterable[Picture]) -> Generator[np.ndarray, None, None]:
        """The boxes of each frame in turn. It may read some way ahead."""


def with_boxes(
    source: BoxSource, ahead: Iterable[Picture], behind: Iterable[Picture]
) -> Generator[tuple[Picture, np.ndarray], None, None]:
    """Each frame of ``behind`` with its boxes, which are found in another reading of the same file.

    Two readings take far less memory than holding frames while the ones after them are searched.
    Raises `ImageError` if they differ in any pixel, as the boxes would then hide the wrong place.
    """
    checksums: deque[int] = deque()

    def noted() -> Iterator[Picture]:
        for picture in ahead:
            checksums.append(_checksum(picture))
            yield picture

    with closing(source.in_frames(noted())) as found:
        for boxes, picture in zip_longest(found, behind):
            if boxes is None or picture is None or _checksum(picture) != checksums.popleft():
                raise ImageError("changed while it was being read")
            yield picture, boxes


def _checksum(picture: Picture) -> int:
    return zlib.crc32(np.ascontiguousarray(picture.pixels.for_detection(colour=True)).data)
