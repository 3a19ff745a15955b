"""The descriptors of whole lines that validation takes (Fabrizio, section 5), by name."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpudetect.backend.hog import Grid
from gpudetect.model.settings import Parameters
from gpudetect.pipeline import geometry
from gpudetect.pipeline.describe.patches import histograms
from gpudetect.pipeline.geometry import COS, HEIGHT, LENGTH, Box
from gpudetect.pipeline.papers import letters
from gpudetect.pipeline.papers.rules import Groups, mean_by
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import CUTOUT, Regions, perimeter

_CELL = 24
_PLACES = 4


def box_hog(regions: Regions, groups: Groups, bins: int = 10) -> np.ndarray:
    """(N, bins): one histogram of gradient directions over each whole box, summing to 1."""
    rect = geometry.columns_of(groups.lines["rect"])
    rect = geometry.grown(rect, rect.height / 8, rect.height / 8)
    # Square samples keep directions true, so a long line is sampled at four places along it.
    half = rect.height / 2
    centres = np.linspace(-0.5, 0.5, _PLACES)[:, None] * np.maximum(rect.length - rect.height, 0)
    squares = np.empty(centres.shape, CUTOUT)
    squares["plane"], squares["polarity"] = groups.lines["plane"], groups.lines["polarity"]
    squares["rect"] = geometry.rows_of(
        geometry.from_local(rect, Box(centres - half, -half, centres + half, half))
    )
    found = regions.ops.download(
        histograms(regions.pyramid, squares.ravel(), Grid(1, 1, _CELL, bins))
    )
    regions.ops.wait()
    total = found.reshape(_PLACES, len(groups.lines), bins).sum(axis=0)
    return total / np.maximum(total.sum(axis=1, keepdims=True), 1e-3)


def letter_statistics(regions: Regions, groups: Groups) -> np.ndarray:
    """(N, 6): the number of letters, and their surface, perimeter, thickness and solidity.

    These are means over the line, and the last column is the deviation of solidity. Lengths are
    in heights of the line, and the first four are logarithms.
    """
    shapes, line, count = Shapes(regions, groups.ids), groups.line, len(groups.lines)
    unit = shapes.scale / np.maximum(groups.lines["rect"][line, HEIGHT], 1)
    sizes = shapes.table["area"] * unit, perimeter(shapes.table), letters.thickness(shapes)
    means = [np.bincount(line, minlength=count), *(mean_by(x * unit, line, count) for x in sizes)]
    solidity = letters.solidity(shapes)
    mean, square = mean_by(solidity, line, count), mean_by(solidity * solidity, line, count)
    deviation = np.sqrt(np.maximum(square - mean * mean, 0))
    return np.column_stack([*np.log(np.add(means, 1e-3)), mean, deviation])


def confidence(_regions: Regions, groups: Groups) -> np.ndarray:
    """(N, 3): the letters' mean score, and the logarithms of the line's height and aspect.

    The paper's validation does without these.
    """
    length, height = np.log(np.maximum(groups.lines["rect"][:, LENGTH:COS], 1)).T
    return np.column_stack(
        [mean_by(groups.scores, groups.line, len(height)), height, length - height]
    )


LINE_DESCRIPTORS: dict[str, Callable[..., np.ndarray]] = {
    "hog": box_hog,
    "letters": letter_statistics,
    "confidence": confidence,
}


def describe_lines(
    regions: Regions, groups: Groups, descriptors: dict[str, Parameters]
) -> np.ndarray:
    """(N, D) float32 on the host: the named descriptors of each line, side by side."""
    parts = [
        LINE_DESCRIPTORS[name](regions, groups, **given) for name, given in descriptors.items()
    ]
    return np.ascontiguousarray(np.hstack(parts), np.float32)
