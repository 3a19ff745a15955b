"""``gpudetect binarize``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import AppendingTiffWriter
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import say
from gpudetect.io.errors import OutputError
from gpudetect.io.frames import read_sized_pages
from gpudetect.io.outputs import Outputs
from gpudetect.io.pdf.units import PageSize, check_dpi
from gpudetect.io.pdf.writing import write_pdf

_SUFFIXES = ".png", ".tif", ".tiff", ".pdf"


def binarize(
    image: Annotated[
        Path, Argument(help="An image or PDF of dark ink on light paper.", readable=False)
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write: PNG, TIFF or, from a PDF, PDF.")
    ],
    method: Annotated[
        Literal["tmms", "sauvola", "niblack"],
        Option(
            help="tmms (toggle mapping) compares each pixel with the darkest and lightest "
            "near it. sauvola and niblack threshold by the local mean and standard deviation."
        ),
    ] = "tmms",
    window: Annotated[
        int | None,
        Option(
            help="The local window's side in pixels, an odd number. Default: 7 for tmms, else 25."
        ),
    ] = None,
    k: Annotated[
        float | None,
        Option(help="For sauvola and niblack: the standard deviation's weight. Default: 0.2."),
    ] = None,
    dpi: options.Dpi = None,
) -> None:
    """Make a document black and white, ready for OCR."""
    from gpudetect import binarize as methods

    suffix = output.suffix.lower()
    if suffix not in _SUFFIXES:
        raise OutputError(f"{output}: the name must end in {', '.join(_SUFFIXES)}")
    if k is not None and method == "tmms":
        raise ValueError("--k goes with --method sauvola or niblack")
    check_dpi(dpi, "--dpi")
    given = {name: value for name, value in (("window", window), ("k", k)) if value is not None}

    def pages() -> Iterator[tuple[np.ndarray, PageSize | None]]:
        """Yield where each page is white, and its size if the input is a PDF."""
        for (frame, number), size in read_sized_pages(image, dpi):
            if number and suffix == ".png":
                choice = "a .pdf or a .tif" if size else "a .tif"
                raise OutputError(f"{output}: {image} has several pages, so write {choice}")
            found = getattr(methods, method)(frame.pixels, **given)
            yield (found >= 0 if method == "niblack" else ~found), size

    def as_pdf_page(white: np.ndarray, size: PageSize | None) -> tuple[np.ndarray, PageSize]:
        if size is None:
            raise OutputError(f"{output}: {image} is not a PDF, so write a .png or a .tif")
        return white * np.uint8(255), size

    with Outputs([image]).open(output) as file:
        if suffix == ".pdf":
            write_pdf(file, starmap(as_pdf_page, pages()))
        else:
            file.write(_png(*next(pages())) if suffix == ".png" else _tiff(pages()))
    say(f"wrote {output}")


def _png(white: np.ndarray, size: PageSize | None) -> bytes:
    encoded = BytesIO()
    Image.fromarray(white).save(encoded, "PNG", **_resolution(white, size))
    return encoded.getvalue()


def _tiff(pages: Iterable[tuple[np.ndarray, PageSize | None]]) -> bytes:
    encoded = BytesIO()  # Pillow reads back the TIFF pages that it writes.
    with AppendingTiffWriter(encoded) as tiff:
        for white, size in pages:
            page = Image.fromarray(white)
            page.save(tiff, "TIFF", compression="group4", **_resolution(white, size))
            tiff.newFrame()
    return encoded.getvalue()


def _resolution(white: np.ndarray, size: PageSize | None) -> dict[str, Any]:
    return {"dpi": size.dpi(white.shape)} if size else {}
