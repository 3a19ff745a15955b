"""Data augmentation: random warps, crops and camera defects."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from gpudetect.pipeline.geometry import HEIGHT
from gpudetect.training.truth import IGNORE, Truth

_MAX_SIDE = 1024
_MIN_HEIGHT = 7.5


def random_warp(
    rng: np.random.Generator, pixels: np.ndarray, truth: Truth
) -> tuple[np.ndarray, Truth]:
    """Randomly scale, stretch, rotate, shear and mirror an image, and crop it to a bounded size.

    Returns the new image and its ground truth, in which text that became too small is ignored.
    """
    heights = truth.rects[truth.kind != IGNORE, HEIGHT]
    typical = np.median(heights) if len(heights) else 30
    scale = np.exp(rng.uniform(np.log(np.clip(14 / typical, 0.3, 0.8)), np.log(1.4)))
    stretch = np.exp(rng.normal(0, 0.17))
    size = np.maximum(np.rint(np.array(pixels.shape[1::-1]) * scale * (stretch, 1)), 1).astype(int)
    truth = truth.warped(np.diag([*(size / pixels.shape[1::-1]), 1]))
    pixels = cv2.resize(
        pixels, size, interpolation=cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    )

    angles = [0, rng.normal(0, 8), rng.uniform(-90, 90), rng.normal(180, 15)]
    linear = cv2.getRotationMatrix2D((0, 0), rng.choice(angles, p=[0.37, 0.45, 0.14, 0.04]), 1)[
        :, :2
    ]
    if rng.random() < 0.3:
        linear = linear @ [[1, rng.normal(0, 0.12)], [rng.normal(0, 0.06), 1]]
    if rng.random() < 0.2:
        linear = linear * (-1, 1)
    whole = np.ceil(np.abs(linear) @ size).astype(int)
    window = np.minimum(whole, _MAX_SIDE)
    centre = whole / 2
    if len(heights):  # Text is rare, so the window is put on some.
        focus = rng.choice(truth.quads[truth.kind != IGNORE]).mean(axis=0)
        centre = centre + linear @ (focus - size / 2)
    corner = np.rint(np.clip(centre + rng.uniform(-0.8, -0.2, 2) * window, 0, whole - window))
    shift = whole / 2 - corner - linear @ (size / 2)
    on_indices = np.column_stack([linear, shift + linear @ (0.5, 0.5) - 0.5])
    pixels = cv2.warpAffine(pixels, on_indices, window, borderValue=cv2.mean(pixels))
    truth = truth.warped(np.vstack([np.column_stack([linear, shift]), (0, 0, 1)]))
    too_small = truth.rects[:, HEIGHT] < _MIN_HEIGHT
    return pixels, replace(truth, kind=np.where(too_small, IGNORE, truth.kind))


def random_crop_near_text(
    rng: np.random.Generator, pixels: np.ndarray, truth: Truth
) -> tuple[np.ndarray, Truth]:
    """Crop an image so that a random line of text is near its borders.

    Also returns the new truth.
    """
    lines = truth.line[truth.kind != IGNORE]
    if len(lines) == 0:
        return pixels, truth
    corners = truth.quads[truth.line == rng.choice(lines)].reshape(-1, 2)
    whole = np.array([0, 0, *pixels.shape[1::-1]])
    # Photographed words' boxes are a little roomy, so the cut may go inside them.
    inward = rng.uniform(rng.choice([-0.03, -0.8]), 0.1, 4) * (1, 1, -1, -1)
    inward *= np.ptp(corners, axis=0).min()
    tight = np.clip(
        np.rint(np.append(corners.min(axis=0), corners.max(axis=0)) + inward),
        0,
        np.tile(whole[2:], 2),
    )
    x0, y0, x1, y1 = np.where(rng.random(4) < rng.uniform(0.4, 1), tight, whole).astype(int)
    if min(x1 - x0, y1 - y0) < _MIN_HEIGHT:
        return pixels, truth
    return pixels[y0:y1, x0:x1], truth.warped(np.array([[1.0, 0, -x0], [0, 1, -y0], [0, 0, 1]]))


def degrade_to_jpeg(rng: np.random.Generator, pixels: np.ndarray) -> bytes:
    """Return an RGB image as JPEG bytes, with random changes of colour, tone, blur and noise."""
    if rng.random() < 0.3:
        pixels = np.ascontiguousarray(pixels[:, :, rng.permutation(3)])
    if rng.random() < 0.15:  # bloom, or its opposite: strokes grow or shrink by a pixel
        spread = cv2.dilate if rng.random() < 0.5 else cv2.erode
        pixels = cv2.addWeighted(pixels, 0.5, spread(pixels, np.ones((3, 3), np.uint8)), 0.5, 0)
    if rng.random() < 0.2:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.1))
    elif rng.random() < 0.15:
        streak = np.zeros((7, 7), np.float32)
        reach = rng.integers(-2, 3, 2)
        cv2.line(streak, (3 - reach).tolist(), (3 + reach).tolist(), 1)
        pixels = cv2.filter2D(pixels, -1, streak / streak.sum())
    gain = min(rng.uniform(0.5, 1.5), 1)
    tones = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2)) * gain + rng.uniform(0, 1 - gain)
    pixels = cv2.LUT(pixels, np.rint(255 * tones).astype(np.uint8))
    if rng.random() < 0.25:
        noise = rng.standard_normal(pixels.shape[:2], np.float32) * rng.uniform(1, 5)
        pixels = np.clip(pixels + noise[:, :, None], 0, 255).astype(np.uint8)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))]
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), quality)[1].tobytes()
