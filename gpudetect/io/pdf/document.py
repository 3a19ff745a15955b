"""Rendering a PDF's pages with PDFium. Importing this needs the extra ``pdf``."""

from __future__ import annotations

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from gpudetect.io.errors import ImageError, TooLargeError
from gpudetect.io.limit import check_size
from gpudetect.io.pdf.resolution import Resolution, default_resolution
from gpudetect.io.pdf.units import POINTS_PER_INCH, PageSize

_TAIL_BYTES = 2**20
"""How far from its end a file's trailer is sought. Some writers pad a file after it."""
_OBJECT = re.compile(rb"\d\s+\d+\s+obj\b")
_INSET = 0.05
"""The pixels by which a page is drawn within its bitmap's edges.

PDFium rounds an image's place outwards. Without this, rounding errors would stretch a scan by one
pixel, and blur it.
"""
_LOAD_ERRORS = {
    raw.FPDF_ERR_PASSWORD: "the PDF needs a password: save a copy without one",
    raw.FPDF_ERR_SECURITY: "the PDF has an unsupported kind of encryption: save a copy without it",
}

_lock = Lock()
"""PDFium is not thread-safe, even between documents. Every call is made under this lock."""
# pypdfium2 frees PDFium at exit, after this has run. A daemon thread must not be inside it then.
atexit.register(_lock.acquire, timeout=10)


class Pdf:
    """A PDF whose pages any thread may render.

    PDFium keeps all that it has parsed until a document is closed. So the document is opened anew
    for each page, and memory does not grow with their number.

    Attributes:
        page_count: The number of pages.
        attachment_count: The number of files attached to the document. They are not read.

    Raises:
        ImageError: The file is damaged, needs a password, or is a form that PDFium cannot lay out.
    """

    def __init__(self, file: BinaryIO) -> None:
        if _is_cut_short(file):
            raise ImageError("the PDF is cut short, so pages may be missing")
        self._source = _path_or_content(file)
        with self._opened() as document:
            if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
                # Its one page only asks for Adobe's reader, which makes the real ones.
                raise ImageError("the PDF is a dynamic XFA form: print it to a plain PDF first")
            self.page_count: int = len(document)
            self.attachment_count: int = document.count_attachments()

    def render(self, index: int, dpi: float | None) -> tuple[np.ndarray, PageSize]:
        """Return a page as a viewer shows it, as grey or RGB pixels, and its size.

        It is cropped and rotated, and shows its annotations and form fields. Without a ``dpi``,
        `default_resolution` chooses one. Raises `ImageError`.
        """
        with self._opened() as document, _page_and_form(document, index) as (page, form):
            if not raw.FPDFPage_CountObjects(page) and _was_repaired(document):
                raise ImageError("the PDF is damaged, and this page has come out empty")
            _check_images(page)
            size = PageSize(*page.get_size())
            resolution = (dpi, dpi) if dpi else default_resolution(page)
            pixels = _draw(page, form, *_pixel_size(size, resolution))
        return _grey_if_colourless(pixels), size

    @contextmanager
    def _opened(self) -> Iterator[pdfium.PdfDocument]:
        with _lock:
            try:
                document = pdfium.PdfDocument(self._source)
            except pdfium.PdfiumError as error:
                cause = _LOAD_ERRORS.get(error.err_code, "the PDF is damaged, or has no pages")
                raise ImageError(cause) from error
            try:
                yield document
            except pdfium.PdfiumError as error:
                raise ImageError("the PDF is damaged") from error
            finally:
                document.close()


def _is_cut_short(file: BinaryIO) -> bool:
    """Whether the last trailer is missing. PDFium would show what is left, and report nothing."""
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    tail = file.read()
    end = max(tail.rfind(b"startxref"), tail.rfind(b"%%EOF"))
    return end < 0 or bool(_OBJECT.search(tail, end))


def _was_repaired(document: pdfium.PdfDocument) -> bool:
    """Whether PDFium had to search the file for its objects. It draws nothing for missing ones."""
    return not raw.FPDF_DocumentHasValidCrossReferenceTable(document)


def _path_or_content(file: BinaryIO) -> Path | bytes:
    """PDFium can also read through Python, but an exception there, such as Ctrl-C's, is lost."""
    name = getattr(file, "name", None)
    if isinstance(name, str) and (path := Path(name).resolve()).is_file():
        return path
    file.seek(0)
    return file.read()


@contextmanager
def _page_and_form(
    document: pdfium.PdfDocument, index: int
) -> Iterator[tuple[pdfium.PdfPage, raw.FPDF_FORMHANDLE]]:
    """Yield a page, and the form environment that draws its fields.

    pypdfium2's ``init_forms`` would log advice on rebuilding PDFium for each page of a static XFA
    form, although those are drawn well.
    """
    callbacks = raw.FPDF_FORMFILLINFO(version=2)
    with ExitStack() as stack:
        form = raw.FPDFDOC_InitFormFillEnvironment(document, callbacks)
        stack.callback(raw.FPDFDOC_ExitFormFillEnvironment, form)
        page = stack.enter_context(closing(document[index]))
        raw.FORM_OnAfterLoadPage(page, form)
        stack.callback(raw.FORM_OnBeforeClosePage, page, form)
        yield page, form


def _check_images(page: pdfium.PdfPage) -> None:
    """Refuse an image that is too large, or that PDFium cannot decode and would leave blank."""
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        check_size(image.get_px_size())
        if not image.get_metadata().bits_per_pixel:
            raise ImageError("an image in the PDF is damaged")


def _pixel_size(size: PageSize, resolution: Resolution) -> tuple[int, int]:
    sides = zip(size, resolution, strict=True)
    width, height = (max(round(points * dpi / POINTS_PER_INCH), 1) for points, dpi in sides)
    try:
        check_size((width, height))
    except TooLargeError as error:
        raise TooLargeError(f"at {max(resolution):.0f} dpi, {error}: give a lower dpi") from error
    return width, height


def _draw(page: pdfium.PdfPage, form: raw.FPDF_FORMHANDLE, width: int, height: int) -> np.ndarray:
    """Draw on white, at exactly this size. pypdfium2's ``render`` would round the size up."""
    x_scale = (width - 2 * _INSET) / page.get_width()
    y_scale = (height - 2 * _INSET) / page.get_height()
    matrix = raw.FS_MATRIX(x_scale, 0, 0, y_scale, _INSET, _INSET)
    flags = raw.FPDF_ANNOT | raw.FPDF_REVERSE_BYTE_ORDER
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR, rev_byteorder=True)
    with closing(bitmap):
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
        whole = raw.FS_RECTF(0, 0, width, height)
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, whole, flags)
        raw.FPDF_FFLDraw(form, bitmap, page, 0, 0, width, height, 0, flags)
        return bitmap.to_numpy()


def _grey_if_colourless(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, 2, 0)
    return red.copy() if np.array_equal(red, green) and np.array_equal(red, blue) else rgb
