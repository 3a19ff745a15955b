"""The region of interest: the part of an image that is searched."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.planes import Crop, Frame
from gpudetect.io.arrays import array_frame

Roi = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def check_roi(roi: Roi | None, name: str = "roi") -> None:
    """Raise `ValueError` if this could be a part of no image."""
    if roi and (roi[0] >= roi[2] or roi[1] >= roi[3]):
        raise ValueError(f"{name} must be left, top, right and bottom, not {roi}")


def cropped(frame: Frame, roi: Roi | None) -> Frame:
    """The part of a frame inside the region, which remembers where it came from."""
    if roi is None:
        return frame
    height, width = frame.pixels.shape[:2]
    left, top, right, bottom = np.clip(np.rint(roi), 0, (width, height) * 2).astype(int).tolist()
    if left >= right or top >= bottom:
        raise ValueError(f"the region {tuple(roi)} holds no pixel of a {width}x{height} image")
    part = array_frame(frame.pixels[top:bottom, left:right], bgr=frame.bgr)
    return part._replace(crop=Crop(left, top, width, height))
