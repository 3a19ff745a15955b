"""Effects that make drawn text look photographed: wear, relief, glare, shadow and occlusion.

Each is applied at random. ``height`` is always that of the text, in pixels.
"""

from __future__ import annotations

import cv2
import numpy as np


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], height: float) -> np.ndarray:
    """Return (H, W, 1) smooth noise with a standard deviation near 1, at a random scale."""
    grain = np.maximum(height * np.exp(rng.uniform(-2.5, 0.5) + rng.normal(0, 0.5, 2)), 1.5)
    knots = rng.standard_normal(np.ceil(np.divide(shape[:2], grain)).astype(int) + 1, np.float32)
    return cv2.resize(knots, shape[1::-1], interpolation=cv2.INTER_CUBIC)[:, :, None]


def add_wear(rng: np.random.Generator, ink: np.ndarray) -> np.ndarray:
    """Return the text's opacity, at times made hollow, chipped, or cut like a stencil."""
    choice = rng.random()
    if choice < 0.04:
        grown = cv2.dilate(ink, np.ones((3, 3), np.uint8))
        return cv2.subtract(grown, cv2.erode(ink, np.ones((2, 2), np.uint8)))
    if choice < 0.09:
        return np.asarray(ink * (smooth_noise(rng, ink.shape, 8)[:, :, 0] < rng.uniform(0.9, 1.6)))
    if choice < 0.11:
        pitch = rng.integers(5, 24)
        return np.asarray(ink * (np.arange(len(ink)) % pitch > 0)[:, None])
    return ink


def background_texture(
    rng: np.random.Generator, shape: tuple[int, ...], height: float
) -> np.ndarray:
    """Return (H, W, 1) texture with a standard deviation near 1: soft, or in sharp blotches."""
    soft = smooth_noise(rng, shape, height)
    return soft if rng.random() < 0.5 else np.clip(4 * soft, -1.2, 1.2)


def ink_opacity(
    rng: np.random.Generator, shape: tuple[int, ...], height: float
) -> np.ndarray | float:
    """Return the opacity of faded paint: usually 1, or else an (H, W, 1) map from 0.3 to 1."""
    if rng.random() < 0.7:
        return 1.0
    return np.asarray(
        np.clip(0.85 + rng.uniform(0.05, 0.2) * smooth_noise(rng, shape, height), 0.3, 1)
    )


def add_lighting(
    rng: np.random.Generator, pixels: np.ndarray, coverage: np.ndarray, height: float
) -> np.ndarray:
    """Return float RGB pixels under uneven light, at times with glare or thin occlusions.

    ``coverage`` is the text's opacity, from which it is sometimes embossed.
    """
    rows, columns = pixels.shape[:2]
    y, x = np.arange(rows, dtype=np.float32)[:, None], np.arange(columns, dtype=np.float32)
    if height > 14 and rng.random() < 0.12:
        raised = cv2.GaussianBlur(coverage, (0, 0), max(0.03 * height, 0.7))
        (down, across), sun = np.gradient(raised), rng.uniform(0, 2 * np.pi)
        slope = float(np.cos(sun)) * across + float(np.sin(sun)) * down
        pixels = pixels + (rng.uniform(30, 110) / (np.abs(slope).max() + 1e-3) * slope)[:, :, None]
    light = cv2.resize(rng.normal(1, 0.06, (3, 4)).astype(np.float32), (columns, rows))
    if rng.random() < 0.15:  # corrugation, planks, or the shadows of bars
        turn = rng.choice([0, 0, np.pi / 2]) + rng.normal(0, 0.15)
        across = (x * np.cos(turn) + y * np.sin(turn)) / (height * rng.uniform(0.5, 2.5))
        wave = np.clip(np.sin(2 * np.pi * across + rng.uniform(0, 7)) * rng.uniform(1, 5), -1, 1)
        light = light * (1 + rng.uniform(0.04, 0.22) * wave)
    pixels = pixels * light[:, :, None]
    if rng.random() < 0.12:
        spot, reach = rng.uniform(0, (columns, rows)), height * rng.uniform(0.2, 1.2)
        glare = np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / reach**2) * rng.uniform(0.4, 1)
        pixels = pixels + (255 - pixels) * glare[:, :, None]
    pixels = np.ascontiguousarray(pixels, np.float32)
    if rng.random() < 0.1:  # rods, wires or branches in front
        tone, thickness = rng.uniform(0, 255), max(int(height * rng.uniform(0.04, 0.22)), 1)
        for place in rng.uniform(0, columns, rng.integers(1, 4)):
            foot = int(place + rows * rng.normal(0, 0.1)), rows
            cv2.line(pixels, (int(place), 0), foot, (tone,) * 3, thickness)
    return pixels
