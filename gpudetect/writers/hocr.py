"""hOCR: the layout of pages as XHTML, here with boxes and no transcription."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from gpudetect.io.names import printable
from gpudetect.writers.documents import Document
from gpudetect.writers.results import Outcome, rounded_to_int, successes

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


def hocr(outcomes: Iterable[Outcome]) -> Document:
    """Return one document, with a page per image. Words and characters are nested."""
    return Document(_HEAD, _pages(outcomes), lambda: "</body>\n</html>\n")


def _pages(outcomes: Iterable[Outcome]) -> Iterator[str]:
    for number, result in enumerate(successes(outcomes)):
        found = result.found
        name = printable(result.source).replace("\\", "\\\\").replace('"', '\\"')
        title = f'image "{name}"; bbox 0 0 {found.width} {found.height}; ppageno {number}'
        title += f"; lpageno {result.page}" if result.page else ""
        title += "" if found.frame is None else f"; x_frame {found.frame}"
        page = f'<div class="ocr_page" id="page_{number + 1}" title="{escape(title)}">\n'
        yield page + "".join(_spans(found)) + "</div>\n"


def _spans(found: Detections) -> Iterator[str]:
    parent, quads = _PARENTS.get(found.level), found.quads
    boxes = rounded_to_int(np.hstack([np.floor(quads.min(axis=1)), np.ceil(quads.max(axis=1))]))
    corners = rounded_to_int(quads.reshape(-1, 8))
    confidence = rounded_to_int(100 * found.scores.astype(float))
    for _, group in groupby(range(len(found)), key=found.parents.tolist().__getitem__):
        rows = list(group)
        if parent:
            x0, y0, x1, y1 = zip(*(boxes[row] for row in rows), strict=True)
            yield f'<span class="{parent}" title="bbox {min(x0)} {min(y0)} {max(x1)} {max(y1)}">\n'
        for row in rows:
            box, outline = (" ".join(map(str, numbers[row])) for numbers in (boxes, corners))
            title = f"bbox {box}; poly {outline}; x_wconf {confidence[row]}"
            yield f'<span class="{_CLASSES[found.level]}" title="{title}"></span>\n'
        if parent:
            yield "</span>\n"
