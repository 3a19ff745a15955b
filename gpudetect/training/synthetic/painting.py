"""Blending synthetic text into a photograph, in perspective, on a sign or directly on the scene."""

from __future__ import annotations

import cv2
import numpy as np

from gpudetect.backend.planes import CHANNELS
from gpudetect.training.synthetic import degradation
from gpudetect.training.synthetic.distractors import random_distractor
from gpudetect.training.synthetic.fonts import EM, Fonts
from gpudetect.training.synthetic.typesetting import TextBlock, typeset
from gpudetect.training.truth import Truth

_LUMA = np.array(CHANNELS["grey"].weights) / 256
_PLACEMENT_ATTEMPTS = 6
_DISTRACTOR_PROBABILITY = 0.27


def paint_text(
    rng: np.random.Generator, pixels: np.ndarray, truth: Truth, fonts: Fonts, blocks: int
) -> tuple[Truth, np.ndarray]:
    """Paint up to ``blocks`` texts and distractors on the free parts of an RGB image, in place.

    Returns the ground truth with the new text added, and an (H, W) bool mask of that text's pixels.
    """
    ink = np.zeros(pixels.shape[:2], bool)
    taken = [(*quad.min(axis=0), *quad.max(axis=0)) for quad in truth.quads]
    for _ in range(blocks):
        is_text = rng.random() >= _DISTRACTOR_PROBABILITY
        block = (
            typeset(rng, fonts)
            if is_text
            else TextBlock(random_distractor(rng, fonts.icons), Truth.blank(), EM, 8)
        )
        height = block.smallest + rng.lognormal(
            np.log(15 if len(block.truth.characters) > 4 else 25), 0.9
        )
        homography, size = _random_perspective(rng, block, height)
        if (place := _free_place(rng, size, pixels.shape[1::-1], taken)) is None:
            continue
        (x, y), (w, h) = place, size
        taken.append((x, y, x + w, y + h))
        coverage = _blend(rng, pixels[y : y + h, x : x + w], block, homography, height)
        ink[y : y + h, x : x + w] = is_text & (coverage > 0.5)
        truth += block.truth.warped(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ homography)
    return truth, ink


def render_flat_text(rng: np.random.Generator, fonts: Fonts) -> tuple[np.ndarray, Truth]:
    """Return an RGB image like a screenshot, and its ground truth.

    Its text is horizontal, on a flat background, with no noise.
    """
    background = (
        _random_colour(rng) if rng.random() < 0.4 else np.full(3, 255 * rng.beta(0.4, 0.25))
    )
    pixels, truth = np.full((480, 800, 3), background, np.float32), Truth.blank()
    taken: list[tuple] = []
    for _ in range(8):
        block = typeset(rng, fonts)
        scale = (block.smallest + rng.lognormal(np.log(9), 0.9)) / block.height
        ink = cv2.resize(block.ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if place := _free_place(rng, ink.shape[::-1], pixels.shape[1::-1], taken):
            (x, y), (h, w) = place, ink.shape
            taken.append((x, y, x + w, y + h))
            colour = _contrasting_colour(rng, background, rng.uniform(80, 240))
            pixels[y : y + h, x : x + w] += ink[:, :, None] / 255 * (colour - background)
            truth += block.truth.warped(np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]))
    return np.rint(pixels).astype(np.uint8), truth


def _random_perspective(
    rng: np.random.Generator, block: TextBlock, height: float
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return a random homography that gives the lines about this height, and the output's size."""
    rows, columns = block.ink.shape
    angle = rng.choice(
        [rng.normal(0, 0.04), rng.normal(0, 0.25), rng.uniform(-1.6, 1.6)], p=[0.58, 0.3, 0.12]
    )
    scale = height / block.height
    squeeze, shear = np.exp(rng.uniform(-0.75, 0.25)), rng.normal(0, 0.1)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    homography = np.eye(3)
    homography[:2, :2] = scale * rotation @ [[squeeze, shear], [0, 1]]
    homography[2, :2] = np.clip(rng.normal(0, 0.12, 2), -0.3, 0.3) / max(rows, columns)
    homography = homography @ [[1, 0, -columns / 2], [0, 1, -rows / 2], [0, 0, 1]]
    bitmap = np.array([[[0, 0], [columns, 0], [columns, rows], [0, rows]]], np.float64)
    warped = cv2.perspectiveTransform(bitmap, homography)[0]
    left, top = warped.min(axis=0) - 2
    width, depth = np.ceil(np.ptp(warped, axis=0)).astype(int) + 4
    return np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homography, (width, depth)


def _free_place(
    rng: np.random.Generator, size: tuple[int, int], room: tuple[int, ...], taken: list[tuple]
) -> tuple[int, int] | None:
    """Return a random top left corner for a box that avoids those ``taken``, or None."""
    slack = np.subtract(room, size)
    boxes = np.reshape(taken, (-1, 4))
    for _ in range(_PLACEMENT_ATTEMPTS if slack.min() > 0 else 0):
        corner = rng.integers(slack)
        if not ((corner < boxes[:, 2:] + 8) & (corner + size > boxes[:, :2] - 8)).all(axis=1).any():
            return int(corner[0]), int(corner[1])
    return None


def _blend(
    rng: np.random.Generator,
    window: np.ndarray,
    block: TextBlock,
    homography: np.ndarray,
    height: float,
) -> np.ndarray:
    """Blend the block into ``window`` in place, and return its warped opacity, from 0 to 1."""
    shrink = block.height / height
    half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    on_indices = np.linalg.inv(half_pixel) @ homography @ half_pixel

    def warp(bitmap: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(bitmap, (0, 0), 0.4 * shrink) if shrink > 1.2 else bitmap
        warped = cv2.warpPerspective(smooth, on_indices, window.shape[1::-1])
        return warped.astype(np.float32)[:, :, None] / 255

    scene = window.astype(np.float32)
    mean, deviation = (part.ravel() for part in cv2.meanStdDev(window))
    on_sign = deviation.mean() > 35 or rng.random() < 0.45
    background = _random_colour(rng) if on_sign else mean
    colour = _contrasting_colour(rng, background, 25 + (0 if on_sign else 2 * deviation.mean()))
    painted: np.ndarray = scene
    panel = warp(np.full_like(block.ink, 255))
    if on_sign:
        painted = background.astype(np.float32) + (scene - mean.astype(np.float32)) * rng.uniform(
            0, 0.12
        )
    if on_sign and rng.random() < 0.3:
        grain = rng.uniform(2, max(14, 0.25 * abs((colour - background) @ _LUMA)))
        painted = painted + grain * degradation.background_texture(rng, window.shape, height)
    bitmap = degradation.add_wear(rng, block.ink) if height > 16 else block.ink
    if rng.random() < (0.42 if on_sign else 0.12):
        border_colour = colour if rng.random() < 0.5 else _contrasting_colour(rng, background, 40)
        painted = painted + (border_colour - painted) * warp(_border(rng, block.ink))
    if rng.random() < 0.15:
        reach = int(rng.integers(3, 8))
        anchor = (0, 0) if rng.random() < 0.5 else (-1, -1)  # a shadow, or an outline
        rim = warp(cv2.dilate(block.ink, np.ones((reach, reach), np.uint8), anchor=anchor))
        painted = painted + (_contrasting_colour(rng, colour, 40) - painted) * rim
    coverage = warp(bitmap)
    painted = painted + (colour - painted) * coverage * degradation.ink_opacity(
        rng, window.shape, height
    )
    painted = degradation.add_lighting(rng, painted, coverage, height)
    if rng.random() < 0.6:
        sigma = 0.3 + rng.uniform(0, 0.09) * min(height, 30)
        blurs = sigma * rng.uniform(0.6, 1.2, 2)
        painted = cv2.GaussianBlur(painted, (0, 0), blurs[0], sigmaY=blurs[1])
    window[:] = np.clip(scene + (painted - scene) * panel, 0, 255)
    return warp(block.ink)[:, :, 0]


def _border(rng: np.random.Generator, ink: np.ndarray) -> np.ndarray:
    """Return the opacity of a random border around the text: an ellipse, a box, or ruled lines."""
    (rows, columns), border = ink.shape, np.zeros_like(ink)
    thickness, choice = int(rng.integers(2, 8)), rng.random()
    if choice < 0.5:
        centre = columns // 2, rows // 2
        cv2.ellipse(border, centre, np.subtract(centre, 2).tolist(), 0, 0, 360, 255, thickness)
        if not (border & ink).any():
            return border
        border[:] = 0
    if choice < 0.75:
        return cv2.rectangle(border, (2, 2), (columns - 3, rows - 3), 255, thickness)
    left, top, width, height = cv2.boundingRect(ink)
    for y in (top + height + rng.integers(2, 8), top - thickness - 4)[: rng.integers(1, 3)]:
        border[max(y, 0) : max(y + thickness, 0), left : left + width] = 255
    return border


def _random_colour(rng: np.random.Generator) -> np.ndarray:
    """Return a random RGB colour, which is often nearly grey."""
    grey = 255 * rng.beta(0.7, 0.7)
    return np.asarray(
        grey + (rng.uniform(0, 255, 3) - grey) * rng.choice([0.1, 0.6, 1]), np.float32
    )


def _contrasting_colour(
    rng: np.random.Generator, background: np.ndarray, contrast: float
) -> np.ndarray:
    """Return a colour that differs from the background in brightness or, rarely, in hue alone."""
    by_hue = rng.random() < 0.06
    for _ in range(50):
        colour = _random_colour(rng)
        difference = colour - background
        brightness = abs(difference @ _LUMA)
        if (
            (brightness < 20 and np.ptp(difference) > 70 + contrast)
            if by_hue
            else brightness > contrast
        ):
            return colour
    return np.full(3, 0 if background @ _LUMA > 128 else 255, np.float32)
