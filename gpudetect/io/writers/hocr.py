"""hOCR: the layout of pages as XHTML, here with boxes and no transcription."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.io.names import printable
from gpudetect.io.writers.results import Outcome, successes, whole

if TYPE_CHECKING:
    from gpudetect.detections import Detections

_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title>Text found by gpudetect</title>
<meta http-equiv="Content-Type" content="text/html;charset=utf-8"/>
<meta name="ocr-system" content="gpudetect"/>
<meta name="ocr-capabilities" content="ocr_page ocr_line ocrx_word ocrx_cinfo ocrp_poly"/>
</head>
<body>
"""
_CLASSES = {"line": "ocr_line", "word": "ocrx_word", "char": "ocrx_cinfo"}
_PARENTS = {"word": "ocr_line", "char": "ocrx_word"}


def hocr(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """One document, with a page for each image. Words and characters lie in their parents."""
    yield _HEAD
    for number, result in enumerate(successes(outcomes)):
        found = result.found
        name = printable(result.source).replace("\\", "\\\\").replace('"', '\\"')
        title = f'image "{name}"; bbox 0 0 {found.width} {found.height}; ppageno {number}'
        title += f"; lpageno {result.page}" if result.page else ""
        title += "" if found.frame is None else f"; x_frame {found.frame}"
        page = f'<div class="ocr_page" id="page_{number + 1}" title="{escape(title)}">\n'
        yield page + "".join(_spans(found)) + "</div>\n"
    yield "</body>\n</html>\n"


def _spans(found: Detections) -> Iterator[str]:
    parent = _PARENTS.get(found.level)
    for _, group in groupby(range(len(found)), key=found.parents.__getitem__):
        rows = list(group)
        if parent:
            yield f'<span class="{parent}" title="{_bbox(found.quads[rows])}">\n'
        for quad, score in zip(found.quads[rows], found.scores[rows], strict=True):
            corners = " ".join(map(str, whole(quad.ravel())))
            title = f"{_bbox(quad)}; poly {corners}; x_wconf {round(100 * float(score))}"
            yield f'<span class="{_CLASSES[found.level]}" title="{title}"></span>\n'
        if parent:
            yield "</span>\n"


def _bbox(corners: np.ndarray) -> str:
    points = corners.reshape(-1, 2)
    box = np.append(np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)))
    return "bbox " + " ".join(map(str, whole(box)))
