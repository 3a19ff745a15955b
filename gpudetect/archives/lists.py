"""Reading lists of paths and URLs, in the encodings that editors, shells and spreadsheets use."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator

from gpudetect.io.formats import SIGNATURE_BYTES, has_pdf_signature

_LONGEST_LINE = 2**16


def is_pdf(file: io.BufferedReader) -> bool:
    """Return whether a file that may be a list is a PDF, without consuming any of it."""
    return has_pdf_signature(file.peek(SIGNATURE_BYTES))


def read_entries(file: io.BufferedReader) -> Iterator[str]:
    """Yield the path or URL on each line.

    Bytes that are not UTF-8 are kept as the file system has them. Raises `ValueError` at a line
    that is not text.
    """
    if is_pdf(file):
        raise ValueError("is a PDF, and not a list: save it as a file")
    wide = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding, errors = ("utf-16", "surrogatepass") if wide else ("utf-8-sig", "surrogateescape")
    with io.TextIOWrapper(file, encoding, errors) as text:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise ValueError(
                    f"not named as an image, tar or zip, and not a list: line {number} is not text"
                )
            # Joined files leave a mark on an inner line, and Windows copies paths in quotes.
            entry = line.removeprefix("\ufeff").strip()
            if len(entry) > 1 and entry[0] == entry[-1] == '"':
                entry = entry[1:-1]
            if entry:
                yield entry
