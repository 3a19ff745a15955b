"""Boxes that a user gives, in the JSON lines that ``detect`` and ``redact --save-boxes`` write."""

from __future__ import annotations

import json
import logging
import math
import os
from collections import defaultdict
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpudetect.io import ImageError
from gpudetect.redaction.boxes import Size, boxes_of
from gpudetect.video.pictures import Picture
from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

_LARGEST_COORDINATE = 1e8
_LEAST_FRAMES_FOR_A_STRIDE = 3


class _Record(NamedTuple):
    boxes: np.ndarray
    size: Size | None


_Records = dict[int | None, list[_Record]]
"""One source's records by page or frame. Those under None name neither, and apply to all."""


class BoxFile:
    """A `BoxSource` that reads a file. Raises `ValueError`, with the line, if it is malformed."""

    def __init__(self, path: Path, inputs: Iterable[Input]) -> None:
        self._path = path
        sources: dict[str, _Records] = defaultdict(lambda: defaultdict(list))
        try:
            content = path.read_bytes()
            lines = content.decode(json.detect_encoding(content)).split("\n")
        except (OSError, UnicodeError) as error:
            raise ValueError(f"{path}: {getattr(error, 'strerror', error)}") from error
        for number, line in enumerate(lines, 1):
            try:
                if line.strip() and "error" not in (fields := json.loads(line)):
                    place, record = _parse(fields)
                    sources[os.fspath(fields["source"])][place].append(record)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                cause = f"it needs {error}" if isinstance(error, KeyError) else error
                raise ValueError(
                    f"{path}, line {number}: not a record of boxes ({cause})"
                ) from None
        self._records = _by_input(sources, list(inputs), path.parent)

    def in_still(self, picture: Picture) -> np.ndarray:
        """See `BoxSource.in_still`."""
        records = self._records_of(picture.origin)
        place = picture.page if picture.page in records else None
        if place not in records:
            raise ImageError(f"{self._path} has no record for page {picture.page or 1}")
        return self._boxes(picture, [*records.get(None, ()), *(records[place] if place else ())])

    def in_frames(self, pictures: Iterable[Picture]) -> Generator[np.ndarray, None, None]:
        """See `BoxSource.in_frames`."""
        records: _Records = {}
        count, unlisted, name = 0, 0, ""
        for count, picture in enumerate(pictures, 1):
            if count == 1:
                records, name = self._records_of(picture.origin), picture.origin.name
                self._refuse_stride(records)
            own = [*records.get(None, ()), *records.get(picture.frame, ())]
            unlisted += not own
            yield self._boxes(picture, own)
        if (last := max(filter(None, records), default=0)) >= count:
            raise ImageError(f"has {count} frames, and {self._path} has boxes for frame {last}")
        if unlisted:
            log.warning(
                "%s: %s has no record for %d of %d frames", name, self._path, unlisted, count
            )

    def _records_of(self, origin: Input) -> _Records:
        if origin not in self._records:
            raise ImageError(f"{self._path} has no record for it")
        return self._records[origin]

    def _refuse_stride(self, records: _Records) -> None:
        frames = sorted(frame for frame in records if frame is not None)
        stride = math.gcd(*frames)
        regular = frames == list(range(0, stride * len(frames), stride or 1))
        if len(frames) >= _LEAST_FRAMES_FOR_A_STRIDE and stride > 1 and regular:
            raise ImageError(
                f"{self._path} has only one frame in {stride}, which would leave the others "
                "readable: detect without --stride"
            )

    def _boxes(self, picture: Picture, records: list[_Record]) -> np.ndarray:
        height, width = picture.pixels.for_detection(colour=True).shape[:2]
        for _, size in records:
            if size and size != (width, height):
                raise ImageError(f"is {width}x{height}, not {size[0]}x{size[1]} as in {self._path}")
        return np.concatenate([boxes_of(np.zeros((0, 4, 2)), 0), *(r.boxes for r in records)])


def _parse(fields: dict[str, Any]) -> tuple[int | None, _Record]:
    """A record's page or frame, and its boxes."""
    place = fields.get("frame", fields.get("page"))
    if not (place is None or (isinstance(place, int) and place >= ("frame" not in fields))):
        raise ValueError("a frame is a whole number from 0, and a page from 1")
    boxes = fields["detections"]
    quads = [np.array(box["quad"], float) for box in boxes]
    if not all(q.shape == (4, 2) and (np.abs(q) < _LARGEST_COORDINATE).all() for q in quads):
        raise ValueError("a quad is four [x, y] corners")
    scores = np.array([box.get("score", 1) for box in boxes], float)
    size = (fields["width"], fields["height"]) if "width" in fields else None
    return place, _Record(boxes_of(np.reshape(quads, (-1, 4, 2)), scores), size)


def _by_input(
    sources: dict[str, _Records], inputs: list[Input], folder: Path
) -> dict[Input, _Records]:
    """Each input's records. A source is a path from here or from ``folder``, or a bare name."""
    by_path = {os.path.realpath(origin.location): origin for origin in inputs}
    by_name = defaultdict(list)
    for origin in inputs:
        by_name[Path(origin.location).name].append(origin)
    matched: dict[Input, _Records] = {}
    for source, records in sources.items():
        paths = (os.path.realpath(start / source) for start in (Path(), folder))
        named = [by_path[path] for path in paths if path in by_path][:1] or by_name.get(source, [])
        if len(named) == 1:
            for place, own in records.items():
                matched.setdefault(named[0], {}).setdefault(place, []).extend(own)
    return matched
