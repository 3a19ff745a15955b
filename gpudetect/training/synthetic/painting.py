"""Laying blocks of text on a photograph: in perspective, on a sign or straight on the scene."""

from __future__ import annotations

import cv2
import numpy as np

from gpudetect.planes import CHANNELS
from gpudetect.training.synthetic import weathering
from gpudetect.training.synthetic.fonts import EM, Fonts
from gpudetect.training.synthetic.lookalikes import lookalike
from gpudetect.training.synthetic.typesetting import Block, typeset
from gpudetect.training.truth import Truth

_LUMA = np.array(CHANNELS["grey"].weights) / 256
_PLACES_TRIED = 6
_SHARE_OF_LOOKALIKES = 0.27


def paint(
    rng: np.random.Generator, pixels: np.ndarray, truth: Truth, fonts: Fonts, blocks: int
) -> tuple[Truth, np.ndarray]:
    """Paint up to ``blocks`` texts and lookalikes on the free parts of an RGB picture, in place.

    Returns the picture's new truth, and an (H, W) bool mask of the ink.
    """
    ink = np.zeros(pixels.shape[:2], bool)
    taken = [(*quad.min(axis=0), *quad.max(axis=0)) for quad in truth.quads]
    for _ in range(blocks):
        is_text = rng.random() >= _SHARE_OF_LOOKALIKES
        block = (
            typeset(rng, fonts)
            if is_text
            else Block(lookalike(rng, fonts.icons), Truth.blank(), EM, 8)
        )
        height = block.smallest + rng.lognormal(
            np.log(15 if len(block.truth.characters) > 4 else 25), 0.9
        )
        homography, size = _perspective(rng, block, height)
        if (place := _free_place(rng, size, pixels.shape[1::-1], taken)) is None:
            continue
        (x, y), (w, h) = place, size
        taken.append((x, y, x + w, y + h))
        coverage = _apply(rng, pixels[y : y + h, x : x + w], block, homography, height)
        ink[y : y + h, x : x + w] = is_text & (coverage > 0.5)
        truth += block.truth.warped(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ homography)
    return truth, ink


def rendering(rng: np.random.Generator, fonts: Fonts) -> tuple[np.ndarray, Truth]:
    """Level text on a flat ground with no noise at all, as in a screenshot or a caption."""
    ground = _colour(rng) if rng.random() < 0.4 else np.full(3, 255 * rng.beta(0.4, 0.25))
    pixels, truth = np.full((480, 800, 3), ground, np.float32), Truth.blank()
    taken: list[tuple] = []
    for _ in range(8):
        block = typeset(rng, fonts)
        scale = (block.smallest + rng.lognormal(np.log(9), 0.9)) / block.height
        ink = cv2.resize(block.ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if place := _free_place(rng, ink.shape[::-1], pixels.shape[1::-1], taken):
            (x, y), (h, w) = place, ink.shape
            taken.append((x, y, x + w, y + h))
            colour = _legible_on(rng, ground, rng.uniform(80, 240))
            pixels[y : y + h, x : x + w] += ink[:, :, None] / 255 * (colour - ground)
            truth += block.truth.warped(np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]))
    return np.rint(pixels).astype(np.uint8), truth


def _perspective(
    rng: np.random.Generator, block: Block, height: float
) -> tuple[np.ndarray, tuple[int, int]]:
    """A view of the sheet in which its lines have about this height, and the view's size."""
    rows, columns = block.ink.shape
    angle = rng.choice(
        [rng.normal(0, 0.04), rng.normal(0, 0.25), rng.uniform(-1.6, 1.6)], p=[0.58, 0.3, 0.12]
    )
    scale = height / block.height
    squeeze, shear = np.exp(rng.uniform(-0.75, 0.25)), rng.normal(0, 0.1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    homography = np.eye(3)
    homography[:2, :2] = scale * turn @ [[squeeze, shear], [0, 1]]
    homography[2, :2] = np.clip(rng.normal(0, 0.12, 2), -0.3, 0.3) / max(rows, columns)
    homography = homography @ [[1, 0, -columns / 2], [0, 1, -rows / 2], [0, 0, 1]]
    sheet = np.array([[[0, 0], [columns, 0], [columns, rows], [0, rows]]], np.float64)
    seen = cv2.perspectiveTransform(sheet, homography)[0]
    left, top = seen.min(axis=0) - 2
    width, depth = np.ceil(np.ptp(seen, axis=0)).astype(int) + 4
    return np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ homography, (width, depth)


def _free_place(
    rng: np.random.Generator, size: tuple[int, int], room: tuple[int, ...], taken: list[tuple]
) -> tuple[int, int] | None:
    slack = np.subtract(room, size)
    boxes = np.reshape(taken, (-1, 4))
    for _ in range(_PLACES_TRIED if slack.min() > 0 else 0):
        corner = rng.integers(slack)
        if not ((corner < boxes[:, 2:] + 8) & (corner + size > boxes[:, :2] - 8)).all(axis=1).any():
            return int(corner[0]), int(corner[1])
    return None


def _apply(
    rng: np.random.Generator,
    window: np.ndarray,
    block: Block,
    homography: np.ndarray,
    height: float,
) -> np.ndarray:
    """Blend the block into the window, and return the coverage of its ink."""
    shrink = block.height / height
    half_pixel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    on_indices = np.linalg.inv(half_pixel) @ homography @ half_pixel

    def view(sheet: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(sheet, (0, 0), 0.4 * shrink) if shrink > 1.2 else sheet
        seen = cv2.warpPerspective(smooth, on_indices, window.shape[1::-1])
        return seen.astype(np.float32)[:, :, None] / 255

    scene = window.astype(np.float32)
    mean, deviation = (part.ravel() for part in cv2.meanStdDev(window))
    on_sign = deviation.mean() > 35 or rng.random() < 0.45
    ground = _colour(rng) if on_sign else mean
    colour = _legible_on(rng, ground, 25 + (0 if on_sign else 2 * deviation.mean()))
    painted: np.ndarray = scene
    panel = view(np.full_like(block.ink, 255))
    if on_sign:
        painted = ground.astype(np.float32) + (scene - mean.astype(np.float32)) * rng.uniform(
            0, 0.12
        )
    if on_sign and rng.random() < 0.3:
        grain = rng.uniform(2, max(14, 0.25 * abs((colour - ground) @ _LUMA)))
        painted = painted + grain * weathering.pattern(rng, window.shape, height)
    sheet = weathering.worn(rng, block.ink) if height > 16 else block.ink
    if rng.random() < (0.42 if on_sign else 0.12):
        paint_of_frame = colour if rng.random() < 0.5 else _legible_on(rng, ground, 40)
        painted = painted + (paint_of_frame - painted) * view(_frame(rng, block.ink))
    if rng.random() < 0.15:
        reach = int(rng.integers(3, 8))
        anchor = (0, 0) if rng.random() < 0.5 else (-1, -1)  # a shadow, or an outline
        rim = view(cv2.dilate(block.ink, np.ones((reach, reach), np.uint8), anchor=anchor))
        painted = painted + (_legible_on(rng, colour, 40) - painted) * rim
    coverage = view(sheet)
    painted = painted + (colour - painted) * coverage * weathering.fading(rng, window.shape, height)
    painted = weathering.lit(rng, painted, coverage, height)
    if rng.random() < 0.6:
        sigma = 0.3 + rng.uniform(0, 0.09) * min(height, 30)
        blurs = sigma * rng.uniform(0.6, 1.2, 2)
        painted = cv2.GaussianBlur(painted, (0, 0), blurs[0], sigmaY=blurs[1])
    window[:] = np.clip(scene + (painted - scene) * panel, 0, 255)
    return view(block.ink)[:, :, 0]


def _frame(rng: np.random.Generator, ink: np.ndarray) -> np.ndarray:
    """The coverage of what is drawn close round text: a ring, a box, or rules along it."""
    (rows, columns), frame = ink.shape, np.zeros_like(ink)
    thickness, choice = int(rng.integers(2, 8)), rng.random()
    if choice < 0.5:
        centre = columns // 2, rows // 2
        cv2.ellipse(frame, centre, np.subtract(centre, 2).tolist(), 0, 0, 360, 255, thickness)
        if not (frame & ink).any():
            return frame
        frame[:] = 0
    if choice < 0.75:
        return cv2.rectangle(frame, (2, 2), (columns - 3, rows - 3), 255, thickness)
    left, top, width, height = cv2.boundingRect(ink)
    for y in (top + height + rng.integers(2, 8), top - thickness - 4)[: rng.integers(1, 3)]:
        frame[max(y, 0) : max(y + thickness, 0), left : left + width] = 255
    return frame


def _colour(rng: np.random.Generator) -> np.ndarray:
    """Greys, from black to white, as often as hues."""
    grey = 255 * rng.beta(0.7, 0.7)
    return np.asarray(
        grey + (rng.uniform(0, 255, 3) - grey) * rng.choice([0.1, 0.6, 1]), np.float32
    )


def _legible_on(rng: np.random.Generator, ground: np.ndarray, contrast: float) -> np.ndarray:
    """A colour that differs from the ground in brightness or, now and then, in hue alone."""
    by_hue = rng.random() < 0.06
    for _ in range(50):
        colour = _colour(rng)
        difference = colour - ground
        brightness = abs(difference @ _LUMA)
        if (
            (brightness < 20 and np.ptp(difference) > 70 + contrast)
            if by_hue
            else brightness > contrast
        ):
            return colour
    return np.full(3, 0 if ground @ _LUMA > 128 else 255, np.float32)
