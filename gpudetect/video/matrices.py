"""The colour matrices that FFmpeg cannot convert to RGB, by their numbers in ITU-T H.273."""

from __future__ import annotations

import cv2
import numpy as np

from gpudetect.io.errors import VideoError

RARE_MATRICES = {
    3: "reserved",
    8: "YCgCo",
    10: "BT.2020 constant luminance",
    11: "SMPTE 2085",
    12: "chromaticity-derived",
    13: "chromaticity-derived constant luminance",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}
_RESERVED, _YCGCO, _BT2020_CONSTANT, _DERIVED, _DERIVED_CONSTANT = 3, 8, 10, 12, 13
_BT601, _BT709, _BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
"""The shares of red and blue in luma."""
_DISPLAY_P3 = 0.2290, 0.0793
_SHARES_BY_PRIMARIES = {9: _BT2020, 12: _DISPLAY_P3}
"""BT.709's stand in for those of other primaries."""


def to_rgb(pixels: np.ndarray, matrix: int, primaries: int, *, full_range: bool) -> np.ndarray:
    """Convert (H, W, 3) uint8 luma and chroma to RGB.

    Constant luminance is read as non-constant, which is exact for greys and shifts strong colours.

    Raises:
        VideoError: The matrix is one that has no such conversion.
    """
    black, luma_steps, chroma_steps = (0, 255, 255) if full_range else (16, 219, 224)
    if matrix == _YCGCO:
        weights = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]]) * 255 / luma_steps
    else:
        red, blue = _luma_shares(matrix, primaries)
        green, from_cb, from_cr = 1 - red - blue, 2 * (1 - blue), 2 * (1 - red)
        rows = (
            [1, 0, from_cr],
            [1, -from_cb * blue / green, -from_cr * red / green],
            [1, from_cb, 0],
        )
        weights = np.array(rows) * 255 / (luma_steps, chroma_steps, chroma_steps)
    return cv2.transform(pixels, np.column_stack([weights, -weights @ (black, 128, 128)]))


def _luma_shares(matrix: int, primaries: int) -> tuple[float, float]:
    if matrix in (_DERIVED, _DERIVED_CONSTANT):
        return _SHARES_BY_PRIMARIES.get(primaries, _BT709)
    if matrix == _BT2020_CONSTANT:
        return _BT2020
    if matrix == _RESERVED:  # As FFmpeg reads a video that names no matrix.
        return _BT601
    name = RARE_MATRICES[matrix]
    raise VideoError(f"its colour matrix, {name}, is not supported: convert the video to BT.709")
