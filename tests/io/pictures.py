"""Small generated pictures for the readers' tests."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def ink():
    """(48, 128) uint8: how much of each pixel some off-centre text covers."""
    image = Image.new("L", (128, 48))
    ImageDraw.Draw(image).text((6, 2), "Exit 4", 255, ImageFont.load_default(30), stroke_width=1)
    return np.array(image)


def sign():
    """Yellow text on blue, RGB."""
    share = ink()[..., None] / 255
    return np.rint(share * (250, 220, 40) + (1 - share) * (20, 60, 150)).astype(np.uint8)


def encoded(image, form, **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, form, **options)
    return file.getvalue()


def raw_png(width, height, depth, colour_type, rows=()):
    """A PNG of any depth, whose header need not agree with its rows."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + zlib.crc32(name + data).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def detections(quads, scores=None, size=(200, 100), level="line", parents=None):
    from gpudetect import Detections

    quads = np.array(quads, np.float32).reshape(-1, 4, 2)
    scores = np.array([0.5] * len(quads) if scores is None else scores, np.float32)
    parents = np.array([-1] * len(quads) if parents is None else parents)
    return Detections(quads, scores, np.arange(len(quads)), parents, *size, level)


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]
