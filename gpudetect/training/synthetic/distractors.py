"""Hard negatives: bars, grids, repeated motifs and symbols, which are often mistaken for text."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from gpudetect.training.synthetic.fonts import EM


def random_distractor(rng: np.random.Generator, icons: Sequence[np.ndarray]) -> np.ndarray:
    """Return a random pattern as (H, W) uint8 opacity, with features about `EM` pixels high."""
    if len(icons) and rng.random() < 0.4:
        bitmap = _pictograms(rng, icons)
    else:
        bitmap = (_bars, _grid, _grid, _symbols)[rng.integers(4)](rng)
    return np.pad(bitmap, int(EM * rng.uniform(0.1, 0.6)))


def _bars(rng: np.random.Generator) -> np.ndarray:
    """A fence, or a barcode."""
    count, regular = int(rng.integers(5, 30)), rng.random() < 0.6
    widths = np.tile(rng.integers(3, 22, 2), count) if regular else rng.integers(2, 11, 2 * count)
    row = np.repeat(np.arange(2 * count) % 2 * 255, widths).astype(np.uint8)
    bitmap = np.tile(row, (int(EM * rng.uniform(0.7, 1.8)), 1))
    for y in rng.integers(len(bitmap) - 3, size=rng.integers(3) * regular):
        bitmap[y : y + 3] = 255
    return bitmap


def _grid(rng: np.random.Generator) -> np.ndarray:
    """Windows, bricks or an ornament: one motif in rows, some copies fainter or part hidden."""
    height, width = (int(EM * side) for side in rng.uniform((0.6, 0.35), (1.1, 1.3)))
    motif = _window(rng, height, width) if rng.random() < 0.7 else _symbol(rng, height, width)
    cell = np.pad(motif, [(0, int(EM * gap)) for gap in rng.uniform(0.08, (0.9, 0.6))])
    rows, across = [], rng.integers(3, 11)
    for number in range(rng.integers(1, 5)):
        copies = [cell * rng.uniform(0.7, 1) for _ in range(across)]
        for copy in copies:
            if rng.random() < 0.2:
                copy[: rng.integers(height), : rng.integers(width + 1)] *= rng.random()
        rows.append(np.roll(np.hstack(copies), number % 2 * (height < width) * width // 2, axis=1))
    return np.vstack(rows).astype(np.uint8)


def _symbols(rng: np.random.Generator) -> np.ndarray:
    """One to three unrelated symbols."""
    widths = (EM * rng.uniform(0.7, 1.6, rng.choice([1, 1, 2, 3]))).astype(int)
    return np.hstack([np.pad(_symbol(rng, EM, width), ((0, 0), (6, 6))) for width in widths])


def _pictograms(rng: np.random.Generator, icons: Sequence[np.ndarray]) -> np.ndarray:
    """A few icons in a row, as on a sign."""
    row = []
    for index in rng.integers(len(icons), size=rng.choice([1, 1, 2, 3])):
        height, width = icons[index].shape
        icon = cv2.resize(icons[index], (int(np.clip(EM * width / height, 8, 2 * EM)), EM))
        row.append(np.pad(icon, ((0, 0), (0, int(rng.integers(6, 30))))))
    return np.hstack(row)


def _window(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    pane, bar = np.full((height, width), 255, np.uint8), int(rng.integers(2, 6))
    for y in np.linspace(0, height, rng.integers(2, 5))[1:-1].astype(int):
        pane[y - bar // 2 : y + bar - bar // 2] = 0
    for x in np.linspace(0, width, rng.integers(2, 4))[1:-1].astype(int):
        pane[:, x - bar // 2 : x + bar - bar // 2] = 0
    if rng.random() < 0.3:  # the frame shows, and not the glass
        pane = np.pad(255 - pane[bar:-bar, bar:-bar], bar, constant_values=255)
    return pane


def _symbol(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """An arrow, a polygon or star, or a figure of discs and strokes."""
    canvas, kind = np.zeros((64, 64), np.uint8), rng.integers(3)
    if kind == 0:
        shaft, head = rng.integers(4, 12), rng.integers(24, 44)
        upper = np.array([(0, 32 - shaft), (head, 32 - shaft), (head, 2), (63, 32)])
        cv2.fillPoly(canvas, [np.vstack([upper, (upper * (1, -1) + (0, 64))[::-1]])], 255)
        canvas = np.rot90(canvas, int(rng.integers(4)))
    elif kind == 1:
        corners = int(rng.choice([3, 4, 6, 10, 16]))
        turns = (np.arange(corners) / corners + rng.integers(4) / 8) * 2 * np.pi
        radii = np.where(np.arange(corners) % 2 * (corners > 6), rng.uniform(12, 31), 31)
        points = 32 + radii * np.array([np.sin(turns), -np.cos(turns)])
        cv2.fillPoly(canvas, [points.T.astype(int)], 255)
    else:
        for _ in range(rng.integers(1, 4)):
            centre, radius = rng.integers(14, 50, 2).tolist(), int(rng.integers(6, 15))
            cv2.circle(canvas, centre, radius, 255, int(rng.choice([-1, -1, 3])))
        cv2.polylines(
            canvas,
            [rng.integers(4, 60, (rng.integers(2, 6), 2))],
            False,
            255,
            int(rng.integers(3, 12)),
        )
    return cv2.resize(np.ascontiguousarray(canvas), (width, height), interpolation=cv2.INTER_AREA)
