"""Quads cut out of an image, and resampled to upright rectangles."""

from __future__ import annotations

import cv2
import numpy as np

_TILE = 1024
"""Crops are sampled in tiles, since `cv2.remap` takes no side over 32,766 pixels."""
_POWERS = np.vander(np.arange(_TILE), 2, increasing=True).astype(np.float32)


def sides_of(quads: np.ndarray) -> np.ndarray:
    """(N, 4, 2) vectors from each corner to the next."""
    return np.roll(quads, -1, axis=1) - quads


def straightened(pixels: np.ndarray, quads: np.ndarray, margin: float) -> list[np.ndarray]:
    """RGB crops as large as their quads' longer sides, with a margin in heights."""
    quads = quads.astype(np.float64)
    lengths = np.linalg.norm(sides_of(quads), axis=2)
    sizes = np.maximum(np.rint(np.maximum(lengths[:, :2], lengths[:, 2:])), 1)
    pads = np.rint(margin * sizes.min(axis=1, keepdims=True))
    whole = (sizes + 2 * pads).astype(int)
    crops = [np.empty((height, width, 3), np.uint8) for width, height in whole.tolist()]
    tiles = [
        (index, x, y)
        for index, crop in enumerate(crops)
        for y in range(0, crop.shape[0], _TILE)
        for x in range(0, crop.shape[1], _TILE)
    ]
    if not tiles:
        return crops
    own, starts = np.array(tiles)[:, 0], np.array(tiles)[:, 1:]
    terms = _terms(quads[own], (starts + 0.5 - pads[own]) / sizes[own], 1 / sizes[own])
    parts = _parts(terms, np.minimum(whole[own] - starts, _TILE) - 1, pixels.shape[1::-1])
    terms[:, 0, 0] -= parts[:, :2]
    for (index, x, y), term, (left, top, right, bottom) in zip(
        tiles, terms.astype(np.float32), parts.tolist(), strict=True
    ):
        tile = crops[index][y : y + _TILE, x : x + _TILE]
        rows, columns = tile.shape[:2]
        points = _POWERS[:rows] @ (_POWERS[:columns] @ term).reshape(2, -1)
        tile[:] = cv2.remap(
            pixels[top : bottom + 2, left : right + 2],
            points.reshape(rows, columns, 2),
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return crops


def _terms(quads: np.ndarray, first: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(N, 2, 2, 2): a tile's pixel (u, v) is the image at the sum of ``[j, i] * v**j * u**i``.

    ``first`` and ``step`` place the tile's pixels in the quad, as shares of its width and height.
    """
    a, b, c, d = quads.transpose(1, 0, 2)
    by_shares = np.stack([a - 0.5, b - a, d - a, a - b + c - d], axis=1).reshape(-1, 2, 2, 2)
    change = np.stack([np.ones_like(first), first, 0 * first, step], axis=2).reshape(-1, 2, 2, 2)
    return np.einsum("nvj,nui,njik->nvuk", change[:, 1], change[:, 0], by_shares)


def _parts(terms: np.ndarray, last: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """(N, 4) the first and last pixels of the image that tiles touch, given their own last."""
    ends = np.ones((len(last), 2, 2, 2))
    ends[:, :, 0, 1], ends[:, :, 1, 1] = 0, last
    corners = np.einsum("nvj,nui,njik->nvuk", ends[:, 1], ends[:, 0], terms).reshape(-1, 4, 2)
    box = np.clip([corners.min(axis=1), corners.max(axis=1)], 0, np.subtract(size, 1))
    return np.concatenate(box, axis=1).astype(int)
