"""Validation of whole lines (Fabrizio, section 5): their descriptors, by name."""

from __future__ import annotations

from collections.abc import Callable

from gpudetect import geometry
from gpudetect.describe import letters as measures
from gpudetect.describe.hog import histograms
from gpudetect.describe.regions import Regions
from gpudetect.geometry import COS, HEIGHT, LENGTH
from gpudetect.group.text import Text
from gpudetect.relations import aggregate, mean_by
from gpudetect.settings import Parameters
from gpudetect.table import Array

_CELL = 24
_CELLS = 4


def box_hog(regions: Regions, text: Text, bins: int = 10) -> Array:
    """(N, bins): one histogram of gradient directions over each whole box, summing to 1."""
    xp, rect = regions.xp, text.lines["rect"]
    border = rect[:, HEIGHT] / 8
    rect = geometry.grown(xp, rect, border, border)
    # Square samples keep directions true, so a long line is read at four places along it.
    side = rect[:, HEIGHT]
    slack = xp.maximum(rect[:, LENGTH] - side, 0)
    total = 0.0
    for place in range(_CELLS):
        centre = slack * (place / (_CELLS - 1) - 0.5)
        box = xp.stack([centre - side / 2, -side / 2, centre + side / 2, side / 2], axis=1)
        square = geometry.within(xp, rect, box)
        total += histograms(regions.pyramid, text.lines, square, (1, 1), _CELL, bins)[:, 0, 0]
    return _shares(xp, total)


def _shares(xp: Array, counts: Array) -> Array:
    return counts / xp.maximum(counts.sum(axis=1, keepdims=True), 1e-3)


def letter_statistics(regions: Regions, text: Text) -> Array:
    """(N, 6): the number of letters, and their surface, perimeter, thickness and solidity.

    These are means over the line, and the last column is the deviation of solidity. Lengths are
    in heights of the line, and the first four are logarithms.
    """
    ops, xp, letters, size = regions.ops, regions.xp, text.regions, text.lines.capacity
    shapes, line = regions.of(letters), letters["line"]
    unit = letters["scale"] / xp.maximum(text.lines["rect"][line, HEIGHT], 1)
    solidity = measures.solidity(shapes)
    values = [
        letters["area"] * unit * unit,
        measures.perimeter(letters) * unit,
        measures.thickness(shapes) * unit,
        solidity,
        solidity * solidity,
    ]
    means = mean_by(ops, xp.stack(values, axis=1), line, letters.count, size)
    number = aggregate(ops, "sum", xp.ones_like(unit), line, letters.count, size)
    deviation = xp.sqrt(xp.maximum(means[:, 4] - means[:, 3] * means[:, 3], 0))
    sizes = xp.log(xp.concatenate([number[:, None], means[:, :3]], axis=1) + 1e-3)
    return xp.concatenate([sizes, means[:, 3:4], deviation[:, None]], axis=1)


def confidence(regions: Regions, text: Text) -> Array:
    """(N, 3): the letters' mean score, and the logarithms of the line's height and aspect.

    The paper's validation does without these.
    """
    xp, letters, rect = regions.xp, text.regions, text.lines["rect"]
    score = mean_by(
        regions.ops, letters["score"][:, None], letters["line"], letters.count, len(rect)
    )
    length, height = xp.log(xp.maximum(rect[:, LENGTH:COS], 1)).T
    return xp.stack([score[:, 0], height, length - height], axis=1)


def reading(_regions: Regions, text: Text) -> Array:
    """What learned grouping saw along each line: see `gpudetect.group.words.summary`."""
    return text.lines["summary"]


def traits(_regions: Regions, text: Text) -> Array:
    """What the regions of each line's chain are like."""
    return text.lines["traits"]


LINE_DESCRIPTORS: dict[str, Callable[..., Array]] = {
    "hog": box_hog,
    "letters": letter_statistics,
    "confidence": confidence,
    "reading": reading,
    "traits": traits,
}


def describe_lines(regions: Regions, text: Text, descriptors: dict[str, Parameters]) -> Array:
    """(N, D) float32: the named descriptors of each line, side by side."""
    parts = [LINE_DESCRIPTORS[name](regions, text, **given) for name, given in descriptors.items()]
    return regions.xp.concatenate(parts, axis=1)
