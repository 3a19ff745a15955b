"""What the regions of a chain are like, which validation weighs with what its strip showed."""

from __future__ import annotations

import numpy as np

from gpudetect.backend.arrays import Features
from gpudetect.backend.hog import Grid
from gpudetect.backend.jit import compiled
from gpudetect.backend.protocol import PATCH
from gpudetect.pipeline.classify import clipped, deviation
from gpudetect.pipeline.describe.patches import store_grid
from gpudetect.pipeline.regions import Regions

_GLYPH = Grid(5, 5)
_NARROWEST = 0.4
"""A mask is stretched to a square, but a thin bar stays a bar."""
_FORMS = 4
_LARGEST_LOGIT = 8.0


def letter_descriptors(regions: Regions, ids: np.ndarray) -> list[Features]:
    """The input of ``letters``: each region's shape, and a HOG of its own mask.

    That network sees no neighbours, so it can be sure of a lone character.
    """
    patches = np.zeros(len(ids), PATCH)
    _place_glyphs(regions.table, ids, _GLYPH.samples[0], patches)
    return [regions.segmentation.shapes(ids), Features(regions.segmentation.hog(patches, _GLYPH))]


def chain_features(
    members: np.ndarray, logits: np.ndarray, chain: np.ndarray, count: int
) -> np.ndarray:
    """(count, 8 + 2 K) float32, from `MEMBER` records, their (N, K) logits and their chains.

    Letters share a stroke and differ in shape, where the panes of a window differ in nothing. So
    these are the weighted means of the regions' stroke, contrast, fill and aspect, the deviations
    of those four, and the mean and the best of each logit.
    """
    features = np.empty((count, 2 * (_FORMS + logits.shape[1])), np.float32)
    _summarise(members, logits, chain, np.zeros((count, 1 + features.shape[1])), features)
    return features


@compiled
def _place_glyphs(table: np.ndarray, ids: np.ndarray, side: int, patches: np.ndarray) -> None:
    for row in range(len(ids)):
        region, patches[row].source = table[ids[row]], ids[row]
        width, height = float(region.x1 - region.x0), float(region.y1 - region.y0)
        across = max(width, _NARROWEST * height) / (side - 3)
        down = max(height, _NARROWEST * width) / (side - 3)
        x0 = region.x0 + (width - 1 - across * (side - 1)) / 2
        y0 = region.y0 + (height - 1 - down * (side - 1)) / 2
        store_grid(patches[row], (x0, across, 0.0, y0, 0.0, down))


@compiled
def _summarise(
    members: np.ndarray, logits: np.ndarray, chain: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    kinds, weight = logits.shape[1], sums.shape[1] - 1
    means, best = 2 * _FORMS, 2 * _FORMS + kinds
    for row in range(len(members)):
        member, total = members[row], sums[chain[row]]
        forms = (
            member.log_stroke - member.log_height,
            member.log_contrast,
            member.fill,
            member.log_aspect,
        )
        for index in range(_FORMS):
            total[index] += member.weight * np.float64(forms[index])
            total[_FORMS + index] += member.weight * np.float64(forms[index]) * forms[index]
        for kind in range(kinds):
            logit = clipped(logits[row, kind], _LARGEST_LOGIT)
            total[means + kind] += member.weight * logit
            total[best + kind] = max(total[best + kind], logit) if total[weight] else logit
        total[weight] += member.weight
    for number in range(len(out)):
        total = sums[number]
        for index in range(out.shape[1]):
            out[number, index] = total[index] / (total[weight] if index < best else 1.0)
        for index in range(_FORMS):
            mean, mean_square = total[index] / total[weight], total[_FORMS + index] / total[weight]
            out[number, _FORMS + index] = deviation(mean, mean_square)
