"""Arrays, on the host or on the device, as frames."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from gpudetect.io.errors import ImageError
from gpudetect.io.tones import eight_bit, opaque
from gpudetect.planes import Frame
from gpudetect.table import Array

_DLPACK_CUDA = (2, 13)
"""DLPack's device types for device memory and managed memory."""
_DEPTHS = (1, 3, 4)


def array_frame(image: Any, *, bgr: bool) -> Frame:
    """A user's array as a frame, on the host or the device where it already is.

    A device array is ready on CuPy's current stream for its device: DLPack has the producer make
    that stream wait, and CuPy waits for the stream that ``__cuda_array_interface__`` names.
    """
    xp, pixels = _adopt(image)
    _check_shape(pixels.shape)
    with nullcontext() if xp is np else pixels.device:
        return plain_frame(xp, pixels, bgr=bgr)


def plain_frame(xp: Any, pixels: Array, *, bgr: bool = False) -> Frame:
    """Grey or colour pixels of any depth, with or without alpha, as a frame."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        colour, alpha = eight_bit(xp, pixels[..., :-1]), eight_bit(xp, pixels[..., -1:])
        if pixels.dtype != np.uint8:
            pixels = xp.concatenate([colour, alpha], axis=2)
        pixels = opaque(xp, pixels, bgr=bgr)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    return Frame(xp.ascontiguousarray(eight_bit(xp, pixels)), bgr)


def _adopt(image: Any) -> tuple[Any, Array]:
    """The array's namespace, NumPy or CuPy, and a view of it in that namespace."""
    if isinstance(image, np.ndarray):
        return np, np.asarray(image)
    if (cupy := sys.modules.get("cupy")) and isinstance(image, cupy.ndarray):
        return cupy, image
    if hasattr(image, "__dlpack__"):
        xp = _cupy() if image.__dlpack_device__()[0] in _DLPACK_CUDA else np
        return xp, xp.from_dlpack(image)
    if hasattr(image, "__cuda_array_interface__"):
        return _cupy(), _cupy().asarray(image)
    raise TypeError(
        f"an image must be a path, bytes, a Pillow image or an array, not {type(image).__name__}"
    )


def _cupy() -> Any:
    try:
        return import_module("cupy")
    except ImportError as error:
        raise ImageError(
            "an array on the GPU needs CuPy: install gpudetect's extra cuda12 or cuda13"
        ) from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        cause = "is empty"
    elif len(shape) == 2 or (len(shape) == 3 and shape[2] in _DEPTHS):
        return
    elif len(shape) == 3 and shape[0] in _DEPTHS:
        cause = "looks channels first: move the channels to the last axis"
    elif len(shape) == 4:
        cause = "looks like a batch: pass one image, or give it to Detector.batch"
    else:
        cause = "is not an image: it must be (H, W), or (H, W, C) with 1, 3 or 4 channels"
    raise ImageError(f"an array of shape {tuple(shape)} {cause}")
