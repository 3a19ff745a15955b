"""Converting pixels of any depth and transparency to opaque 8-bit pixels."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.planes import CHANNELS
from gpudetect.io.errors import ImageError

_OVERSHOOT = 0.2
"""How far a float may lie outside 0 to 1, as resampling can cause, before it is refused."""
_SPECK_RATIO = 4
"""Lone pixels over this many times as bright as all the rest are stuck, and are clipped."""
_NARROW = 1 / 4
"""Deep grey that spans less than this share of its scale is stretched."""
_HEADROOM = 32
"""The levels left at each end of a stretch, for thin strokes that lie beyond the rest."""
_BACKGROUNDS = (255, 0, 128)


def to_uint8(xp: Any, pixels: Array) -> Array:
    """Convert pixels to uint8.

    Floats run from 0 to 1. Integers have the least even number of bits, 8 or more, that holds their
    largest value, stuck pixels aside, so 12 bits stored in 16 do not come out nearly black. Deep
    grey of a narrow range, as from a thermal camera, is stretched.
    """
    kind = pixels.dtype.kind
    if pixels.dtype == np.uint8:
        return pixels
    if kind == "b":
        return pixels.astype(xp.uint8) * xp.uint8(255)
    if kind not in "fiu":
        raise ImageError(f"pixels must be integers, floats or booleans, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ImageError("the pixels hold NaN or infinity")
    if kind == "f" and (low < -_OVERSHOOT or high > 1 + _OVERSHOOT):
        raise ImageError(
            f"float pixels must run from 0 to 1, and these run from {low:g} to {high:g}: "
            "scale them, or convert them to 8-bit integers"
        )
    if kind != "f" and low < 0:
        raise ImageError(f"integer pixels must not be negative, and these reach {low:g}")
    if kind != "f" and high < 256:
        return pixels.astype(xp.uint8)

    dark, bright = _range_without_specks(xp, pixels) or (low, high)
    bits = int(high if high <= _SPECK_RATIO * bright else bright).bit_length()
    shift = max(bits + bits % 2 - 8, 0)
    if pixels.ndim == 2 and 0 < bright - dark < _NARROW * (1 if kind == "f" else 256 << shift):
        gain = (255 - 2 * _HEADROOM) / (bright - dark)
        return _rounded(xp, (pixels - np.float64(dark)).astype(xp.float32) * gain + _HEADROOM)
    if kind == "f":
        return _rounded(xp, pixels * 255)
    return xp.minimum(pixels >> shift, 255).astype(xp.uint8)


def _rounded(xp: Any, levels: Array) -> Array:
    return xp.rint(xp.clip(levels, 0, 255)).astype(xp.uint8)


def _range_without_specks(xp: Any, pixels: Array) -> tuple[float, float] | None:
    """The darkest and the brightest level that fills a 2x2 block, if those differ."""
    height, width = pixels.shape[0] & ~1, pixels.shape[1] & ~1
    if not height or not width:
        return None
    a, b, c, d = (pixels[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1))
    dark = float(xp.maximum(xp.maximum(a, b), xp.maximum(c, d)).min())
    bright = float(xp.minimum(xp.minimum(a, b), xp.minimum(c, d)).max())
    return (dark, bright) if dark < bright else None


def has_alpha(pixels: Array) -> bool:
    """Whether the last of an array's channels is its transparency."""
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)


def flatten_alpha(xp: Any, pixels: Array, *, bgr: bool = False) -> Array:
    """Composite (H, W, C) uint8 pixels, with alpha last, on a contrasting background."""
    colour, alpha = pixels[..., :-1], pixels[..., -1]
    if int(alpha.min()) == int(alpha.max()):
        return colour
    weight = alpha[..., None].astype(xp.uint16)
    blend = colour * weight
    blend += (255 - weight) * _background(xp, colour, alpha, bgr) + 127
    blend //= 255
    return blend.astype(xp.uint8)


def _background(xp: Any, colour: Array, alpha: Array, bgr: bool) -> int:
    """Return white, black or grey: the one least like the colours along the transparent edges."""
    left, right = alpha[:, :-1], alpha[:, 1:]
    edge_colours = xp.concatenate([colour[:, 1:][right > left], colour[:, :-1][left > right]])
    weights = CHANNELS["grey"].weights[:: -1 if bgr else 1]
    grey = (edge_colours * xp.asarray(weights, dtype=xp.float32)).sum(axis=1) / 256

    def hidden_edges(background: int) -> int:
        return int((xp.maximum(1 - xp.abs(grey - background) / 128, 0) ** 2).sum())

    return min(_BACKGROUNDS, key=hidden_edges)
