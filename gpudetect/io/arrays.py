"""Converting arrays, in host or GPU memory, to frames."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.planes import Frame
from gpudetect.io.conversion import flatten_alpha, to_uint8
from gpudetect.io.errors import ImageError

_DLPACK_CUDA = (2, 13)
"""DLPack's device types for device memory and managed memory."""
_CHANNEL_COUNTS = (1, 3, 4)


def array_frame(image: Any, *, bgr: bool) -> Frame:
    """Convert a user's array to a frame, leaving it on the host or the GPU where it is.

    A GPU array is safe to read on CuPy's current stream for its device: DLPack has the producer
    make that stream wait, and CuPy waits for the stream that ``__cuda_array_interface__`` names.
    """
    xp, pixels = _as_array(image)
    _check_shape(pixels.shape)
    with nullcontext() if xp is np else pixels.device:
        return frame_from_pixels(xp, pixels, bgr=bgr)


def frame_from_pixels(xp: Any, pixels: Array, *, bgr: bool = False) -> Frame:
    """Convert grey or colour pixels of any depth, with or without alpha, to an 8-bit frame."""
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        colour, alpha = to_uint8(xp, pixels[..., :-1]), to_uint8(xp, pixels[..., -1:])
        if pixels.dtype != np.uint8:
            pixels = xp.concatenate([colour, alpha], axis=2)
        pixels = flatten_alpha(xp, pixels, bgr=bgr)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    return Frame(xp.ascontiguousarray(to_uint8(xp, pixels)), bgr)


def _as_array(image: Any) -> tuple[Any, Array]:
    """Return the array's namespace, NumPy or CuPy, and a view of it in that namespace."""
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
        "an image must be a path, bytes, an open file, a Pillow image or an array, "
        f"not {type(image).__name__}"
    )


def _cupy() -> Any:
    try:
        return import_module("cupy")
    except ImportError as error:
        raise ImageError(
            "an array on the GPU needs CuPy: in gpudetect's clone, run pip install '.[cuda12]' "
            "or '.[cuda13]'"
        ) from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        cause = "is empty"
    elif len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNEL_COUNTS):
        return
    elif len(shape) == 3 and shape[0] in _CHANNEL_COUNTS:
        cause = "looks channels first: move the channels to the last axis"
    elif len(shape) == 4:
        cause = "looks like a batch: pass one image, or give it to Detector.batch"
    else:
        cause = "is not an image: it must be (H, W), or (H, W, C) with 1, 3 or 4 channels"
    raise ImageError(f"an array of shape {tuple(shape)} {cause}")
