"""Choosing the resolution for a PDF page: a scan has one of its own."""

from __future__ import annotations

from math import hypot
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from gpudetect.io.pdf.units import DEFAULT_DPI, POINTS_PER_INCH

_SCANNED_SHARE = 0.5
"""A page is a scan if images cover this much of it."""
_SAME_DPI = 1.02
"""Resolutions within this ratio count as one. Scanners round the sizes of pages and strips."""
_MAX_ENLARGED_SIDE = 3400
"""The pixels up to which a scan is enlarged for what is drawn over it: 17 inches at 200 dpi.

A photograph saved as a PDF often has a point for each pixel, and so a page of over a metre.
"""


Resolution = tuple[float, float]
"""Dots per inch across and down a page as it is shown."""


class _PlacedImage(NamedTuple):
    dpi: float
    """The higher of its two resolutions."""
    resolution: Resolution
    area: float
    """How much of the page it covers, in square points."""


def default_resolution(page: pdfium.PdfPage) -> Resolution:
    """Return a scan's own resolution, or `DEFAULT_DPI` for any other page.

    A coarser scan gets `DEFAULT_DPI` too if it has a stamp, a note or anything else drawn over it,
    since that might be illegible at the scan's resolution. An invisible OCR layer does not count.
    """
    images, overlaid = [], _has_visible_annotation(page)
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            images += _placed(item, page)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            overlaid |= raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        else:
            overlaid |= item.type != raw.FPDF_PAGEOBJ_FORM  # A form only groups other objects.
    width, height = page.get_size()
    if (scan := _finest_covering(images, _SCANNED_SHARE * width * height)) is None:
        return DEFAULT_DPI, DEFAULT_DPI
    legible = min(DEFAULT_DPI, POINTS_PER_INCH * _MAX_ENLARGED_SIDE / max(width, height))
    if (overlaid or max(images).dpi > _SAME_DPI * scan.dpi) and legible > _SAME_DPI * scan.dpi:
        return legible, legible
    # A fax has a different resolution each way, and must keep its shape.
    square = scan.dpi <= _SAME_DPI * min(scan.resolution)
    return scan.resolution if square else (scan.dpi, scan.dpi)


def _finest_covering(images: list[_PlacedImage], area: float) -> _PlacedImage | None:
    """Return the image that, with all the finer ones, first covers ``area``, if any does."""
    for image in sorted(images, reverse=True):
        area -= image.area
        if area <= 0:
            return image
    return None


def _placed(image: pdfium.PdfImage, page: pdfium.PdfPage) -> list[_PlacedImage]:
    """Return the image's resolution and area on the page, or nothing if it is not seen."""
    matrix, container = image.get_matrix(), image.container
    while container is not None:
        matrix, container = matrix.multiply(container.get_matrix()), container.container
    # The matrix maps the unit square to the image's place.
    left, bottom, right, top = matrix.on_rect(0, 0, 1, 1)
    page_left, page_bottom, page_right, page_top = page.get_bbox()
    width = min(right, page_right) - max(left, page_left)
    height = min(top, page_top) - max(bottom, page_bottom)
    sides = hypot(matrix.a, matrix.b), hypot(matrix.c, matrix.d)
    if min(width, height, *sides) <= 0:
        return []
    columns, rows = image.get_px_size()
    across, down = POINTS_PER_INCH * columns / sides[0], POINTS_PER_INCH * rows / sides[1]
    on_its_side = (abs(matrix.b) > abs(matrix.a)) != (page.get_rotation() in (90, 270))
    resolution = (down, across) if on_its_side else (across, down)
    return [_PlacedImage(max(resolution), resolution, width * height)]


def _has_visible_annotation(page: pdfium.PdfPage) -> bool:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if subtype != raw.FPDF_ANNOT_LINK:
            return True
    return False
