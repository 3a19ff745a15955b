"""What sets photographed text apart from drawn text: wear, relief, glare, shade and obstacles.

Each effect is applied now and then, and ``height`` is that of the text, in pixels.
"""

from __future__ import annotations

import cv2
import numpy as np


def mottle(rng: np.random.Generator, shape: tuple[int, ...], height: float) -> np.ndarray:
    """(H, W, 1) smooth noise of about unit deviation, with a grain from fine to coarse."""
    grain = np.maximum(height * np.exp(rng.uniform(-2.5, 0.5) + rng.normal(0, 0.5, 2)), 1.5)
    knots = rng.standard_normal(np.ceil(np.divide(shape[:2], grain)).astype(int) + 1, np.float32)
    return cv2.resize(knots, shape[1::-1], interpolation=cv2.INTER_CUBIC)[:, :, None]


def worn(rng: np.random.Generator, ink: np.ndarray) -> np.ndarray:
    """The coverage as it is or, at times, hollow, chipped, or cut by the bridges of a stencil."""
    choice = rng.random()
    if choice < 0.04:
        grown = cv2.dilate(ink, np.ones((3, 3), np.uint8))
        return cv2.subtract(grown, cv2.erode(ink, np.ones((2, 2), np.uint8)))
    if choice < 0.09:
        return np.asarray(ink * (mottle(rng, ink.shape, 8)[:, :, 0] < rng.uniform(0.9, 1.6)))
    if choice < 0.11:
        pitch = rng.integers(5, 24)
        return np.asarray(ink * (np.arange(len(ink)) % pitch > 0)[:, None])
    return ink


def pattern(rng: np.random.Generator, shape: tuple[int, ...], height: float) -> np.ndarray:
    """(H, W, 1) a ground's variation, of about unit deviation: soft, or in sharp blotches."""
    soft = mottle(rng, shape, height)
    return soft if rng.random() < 0.5 else np.clip(4 * soft, -1.2, 1.2)


def fading(rng: np.random.Generator, shape: tuple[int, ...], height: float) -> np.ndarray | float:
    """How much of the ink's colour is left, from place to place."""
    if rng.random() < 0.7:
        return 1.0
    return np.asarray(np.clip(0.85 + rng.uniform(0.05, 0.2) * mottle(rng, shape, height), 0.3, 1))


def lit(
    rng: np.random.Generator, pixels: np.ndarray, coverage: np.ndarray, height: float
) -> np.ndarray:
    """Float RGB pixels under uneven light, with the ink's ``coverage`` at times in relief."""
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
