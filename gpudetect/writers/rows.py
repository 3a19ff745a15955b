"""The formats with a row for each box: CSV, ICDAR 2015 and YOLO."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudetect.io.names import printable
from gpudetect.writers.documents import Document
from gpudetect.writers.results import Outcome, rounded, rounded_to_int, successes

if TYPE_CHECKING:
    from gpudetect.detections import Detections

_HEADER = "source,page,width,height,score,x1,y1,x2,y2,x3,y3,x4,y4"
_VIDEO_COLUMNS = "frame", "time", "track"
_FORMULA_STARTS = ("=", "+", "-", "@", " ")


def csv_table(outcomes: Iterable[Outcome], *, video: bool = False) -> Document:
    """Return CSV with a header.

    A name that looks like a spreadsheet formula gets ``./`` in front.
    """
    extra = _VIDEO_COLUMNS if video else ()
    return Document(",".join([_HEADER, *extra]) + "\r\n", _csv_rows(outcomes, extra))


def _csv_rows(outcomes: Iterable[Outcome], extra: tuple[str, ...]) -> Iterator[str]:
    for result in successes(outcomes):
        found, name = result.found, printable(result.source)
        name = f"./{name}" if name.startswith(_FORMULA_STARTS) else name
        image = [name, result.page or 1, found.width, found.height]
        boxes = zip(rounded(found.scores, 4), rounded(found.quads.reshape(-1, 8), 2), strict=True)
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        place = result.position_fields
        for (score, quad), track in zip(boxes, result.track_fields, strict=True):
            writer.writerow([*image, score, *quad, *map((place | track).get, extra)])
        yield text.getvalue()


def icdar(found: Detections) -> str:
    """Return a row of eight integer coordinates for each box, as ICDAR's script expects."""
    return _lines(rounded_to_int(found.quads.reshape(-1, 8)), "", "{}", ",")


def yolo(found: Detections) -> str:
    """Return a row for each box: class 0, then its centre and size as fractions of the image."""
    boxes = found.xyxy.astype(np.float64) / ((found.width, found.height) * 2)
    start, end = boxes[:, :2], boxes[:, 2:]
    return _lines(np.hstack([(start + end) / 2, end - start]), "0 ", "{:.6f}", " ")


def yolo_obb(found: Detections) -> str:
    """Return a row for each box: class 0, then its four corners as fractions of the image."""
    corners = found.quads.astype(np.float64) / (found.width, found.height)
    return _lines(corners.reshape(-1, 8), "0 ", "{:.6f}", " ")


def _lines(rows: Iterable[Iterable[Any]], start: str, number: str, separator: str) -> str:
    return "".join(start + separator.join(map(number.format, row)) + "\n" for row in rows)
