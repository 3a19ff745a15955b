"""Writing an animation a frame at a time. Given a list of frames, Pillow would hold them all."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, count
from tempfile import TemporaryFile
from typing import IO, Any

from PIL import GifImagePlugin, PngImagePlugin

from gpudetect.redaction.saving import OutputPage, save, save_options, to_pillow

ANIMATED = "AVIF", "GIF", "PNG", "WEBP"

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_LARGEST_DELAY_TERM = 2**16 - 1
_CLEAR = 2
"""GIF's disposal method by which one whole frame does not show through the next."""


def write_animation(pages: Iterator[OutputPage], file: IO[bytes], form: str, quality: int) -> None:
    """Write an animation that shows each page for its ``milliseconds``."""
    first = next(pages)
    options, pages = save_options(first, form, quality), chain([first], pages)
    if form == "GIF":
        _write_gif(pages, file, options)
    elif form == "PNG":
        _write_png(pages, file, options)
    else:  # Pillow reads an open file frame by frame.
        with TemporaryFile() as spool:
            durations = _write_png(pages, spool, {"compress_level": 1})
            with PngImagePlugin.PngImageFile(_rewound(spool)) as frames:
                save(frames, file, form, options | {"save_all": True, "duration": durations})


def _write_gif(pages: Iterator[OutputPage], file: IO[bytes], options: dict[str, Any]) -> None:
    for number, page in enumerate(pages):
        image = to_pillow(page, "GIF")
        transparent = image.mode == "RGBA" and not page.pixels[..., -1].all()
        image = (image if transparent else image.convert("RGB")).quantize()
        assert image.palette is not None
        clear = (index for colour, index in image.palette.colors.items() if colour[3:] == (0,))
        fields = {
            "duration": page.milliseconds,
            "disposal": _CLEAR,
            "transparency": next(clear, None),
        }
        if number == 0:
            file.writelines(GifImagePlugin.getheader(image.copy(), None, options | fields)[0])
        parts = GifImagePlugin.getdata(image, (0, 0), include_color_table=True, **fields)
        file.writelines(parts)
        parts.clear()  # Pillow keeps this list until garbage is next collected.
    file.write(b";")


def _write_png(pages: Iterator[OutputPage], file: IO[bytes], options: dict[str, Any]) -> list[int]:
    """Write an APNG, and return its frames' durations."""
    put, sequence, durations = PngImagePlugin.putchunk, count(), list[int]()
    loop, mode, control = options.pop("loop", 0), "", 0
    file.write(_PNG_SIGNATURE)
    for page in pages:
        image = to_pillow(page, "PNG")
        if image.mode in ("L", "LA"):  # A later frame of a grey GIF may be in colour.
            image = image.convert(image.mode.replace("L", "RGB"))
            options.pop("icc_profile", None)
        mode = mode or image.mode
        chunks = PngImagePlugin.getchunks(image.convert(mode), **options)
        if not durations:
            for kind, content, _ in chunks:
                if kind not in (b"IDAT", b"IEND"):
                    put(file, kind, content)
            control = file.tell()
            put(file, b"acTL", bytes(8))
        delay = Fraction(page.milliseconds or 0, 1000)
        if delay.numerator > _LARGEST_DELAY_TERM:
            delay = Fraction(min(round(delay), _LARGEST_DELAY_TERM))
        frame = *image.size, 0, 0, *delay.as_integer_ratio(), 0, 0
        put(file, b"fcTL", struct.pack(">5I2H2B", next(sequence), *frame))
        pixels = b"".join(content for kind, content, _ in chunks if kind == b"IDAT")
        if durations:
            put(file, b"fdAT", struct.pack(">I", next(sequence)), pixels)
        else:
            put(file, b"IDAT", pixels)
        durations.append(page.milliseconds or 0)
    put(file, b"IEND")
    file.seek(control)
    put(file, b"acTL", struct.pack(">II", len(durations), loop))
    return durations


def _rewound(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file
