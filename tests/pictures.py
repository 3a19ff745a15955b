"""Small pictures whose content is known exactly."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.backend.cpu import CPU
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import DARK
from gpudetect.model.settings import Tmms
from gpudetect.pipeline.segment import segment

POOR_LIGHT = {
    "dim": lambda rgb: np.uint8(rgb * 0.08),
    "haze": lambda rgb: np.uint8(rgb * 0.12 + 150),
    "shade": lambda rgb: np.vstack([np.uint8(rgb * 0.12), np.full_like(rgb, 240)]),
}


def lettered(*texts, size=(640, 240), ink=(20, 20, 20), paper=(235, 235, 235), em=40):
    """RGB pixels with each (x, y, text) drawn, and the box of each text."""
    image = Image.new("RGB", size, paper)
    font, draw, boxes = ImageFont.load_default(em), ImageDraw.Draw(image), []
    for x, y, text in texts:
        draw.text((x, y), text, ink, font)
        left, top = font.getbbox(text)[:2]
        inner = font.getmask(text).getbbox()
        boxes.append(np.add(inner, (x + left, y + top) * 2))
    return np.array(image), np.array(boxes, float)


def regions_of(mask, **tmms):
    """The `Regions` of a mask drawn black on white, at full size only, and the dark ones' ids."""
    settings = Tmms(**{"smallest_side": 10_000, "window": 31} | tmms)
    regions = segment(CPU, [Frame(np.where(mask, 0, 255).astype(np.uint8))], settings)
    return regions, np.flatnonzero(regions.table["polarity"] == DARK)


def bars(*boxes, size=(120, 400)):
    """A mask of filled (x0, y0, x1, y1) boxes."""
    mask = np.zeros(size, bool)
    for x0, y0, x1, y1 in boxes:
        mask[y0:y1, x0:x1] = True
    return mask


def ious(boxes, others):
    """(N, M) intersections over unions of upright boxes."""
    a, b = np.asarray(boxes)[:, None], np.asarray(others)[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=2)
    both = (a[..., 2:] - a[..., :2]).prod(axis=2) + (b[..., 2:] - b[..., :2]).prod(axis=2)
    return shared / (both - shared)


def matches(boxes, others):
    """How many boxes have a counterpart at an IoU of 0.95."""
    return (ious(boxes, others) >= 0.95).any(axis=1).sum()
