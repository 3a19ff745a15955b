"""Writing a PDF that holds one picture on each page, and nothing else.

PDFium's writer keeps every page in memory until the end, and Pillow's does too unless it rereads
the file for each page. Both add metadata.
"""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from PIL import Image

from gpudetect.io.pdf.units import PageSize

_CATALOG, _PAGE_TREE = 1, 2
"""The numbers of the two objects that are written last, and that pages refer to."""
_MAX_JPEG_SIDE = 65_500


def write_pdf(
    file: BinaryIO, pages: Iterable[tuple[np.ndarray, PageSize]], quality: int = 90
) -> None:
    """Write each grey or RGB uint8 picture as a page of the given size, as it comes.

    A picture is stored as a JPEG of this ``quality``, or without loss where that is smaller. One of
    pure black and white is always stored without loss.
    """
    objects = _ObjectWriter(file)
    kids = [_write_page(objects, pixels, size, quality) for pixels, size in pages]
    references = " ".join(f"{kid} 0 R" for kid in kids)
    objects.write(f"/Type /Pages /Count {len(kids)} /Kids [{references}]", number=_PAGE_TREE)
    objects.write(f"/Type /Catalog /Pages {_PAGE_TREE} 0 R", number=_CATALOG)
    objects.finish()


class _ObjectWriter:
    """Writes numbered objects, and then the table of their positions. It never seeks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self._offsets = dict.fromkeys((_CATALOG, _PAGE_TREE), 0)
        self._put(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n")

    def write(self, entries: str, stream: bytes | None = None, number: int | None = None) -> int:
        """Write a dictionary with these entries, and its stream if any. Return its number."""
        number = number or len(self._offsets) + 1
        self._offsets[number] = self._position
        if stream is None:
            self._put(f"{number} 0 obj\n<< {entries} >>\nendobj\n".encode())
        else:
            head = f"{number} 0 obj\n<< {entries} /Length {len(stream)} >>\nstream\n"
            self._put(head.encode(), stream, b"\nendstream\nendobj\n")
        return number

    def finish(self) -> None:
        size = len(self._offsets) + 1
        rows = "".join(f"{offset:010} 00000 n \n" for offset in self._offsets.values())
        table = f"xref\n0 {size}\n0000000000 65535 f \n{rows}"
        trailer = f"trailer\n<< /Size {size} /Root {_CATALOG} 0 R >>\n"
        self._put(f"{table}{trailer}startxref\n{self._position}\n%%EOF\n".encode())

    def _put(self, *parts: bytes) -> None:
        self._position += sum(map(self._file.write, parts))


def _write_page(objects: _ObjectWriter, pixels: np.ndarray, size: PageSize, quality: int) -> int:
    bits, compression, data = _encode(pixels, quality)
    image = objects.write(
        f"/Type /XObject /Subtype /Image /Width {pixels.shape[1]} /Height {pixels.shape[0]} "
        f"/ColorSpace /{'DeviceGray' if pixels.ndim == 2 else 'DeviceRGB'} "
        f"/BitsPerComponent {bits} /Filter /{compression}",
        data,
    )
    width, height = (f"{side:.4f}" for side in size)
    contents = objects.write("", f"{width} 0 0 {height} 0 0 cm /Picture Do".encode())
    return objects.write(
        f"/Type /Page /Parent {_PAGE_TREE} 0 R /MediaBox [0 0 {width} {height}] "
        f"/Resources << /XObject << /Picture {image} 0 R >> >> /Contents {contents} 0 R"
    )


def _encode(pixels: np.ndarray, quality: int) -> tuple[int, str, bytes]:
    """Return the bits of a sample, the name of the PDF filter, and the compressed samples."""
    if pixels.ndim == 2 and np.count_nonzero(pixels) == np.count_nonzero(pixels == 255):
        return 1, "FlateDecode", zlib.compress(np.packbits(pixels, axis=1).data)
    encodings = [(8, "FlateDecode", zlib.compress(np.ascontiguousarray(pixels).data, 1))]
    if max(pixels.shape) <= _MAX_JPEG_SIDE:
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=quality)
        encodings.append((8, "DCTDecode", jpeg.getvalue()))
    return min(encodings, key=lambda encoding: len(encoding[2]))
