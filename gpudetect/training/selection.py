"""Feature selection by kernel class separability (Zini, section 2.3, after Wang)."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from gpudetect.training.fit import kernel_scale

Features = dict[str, np.ndarray]
Group = tuple[str, ...]

_SAMPLES_A_CLASS = 250


class Choice(NamedTuple):
    """How well some features separate the classes, and the `Rbf.scale` at which they do."""

    separability: float
    scale: np.ndarray


def separability(kernel: np.ndarray, y: np.ndarray) -> float:
    """The trace of the between-class scatter matrix in the kernel's space, per sample."""
    within = sum(members @ kernel @ members / members.sum() for members in (1.0 * y, 1.0 - y))
    return float(within - kernel.sum() / len(y)) / len(y)


def tune(features: Features, group: Group, y: np.ndarray) -> Choice:
    """The Gaussian kernel's width that maximises `separability` on the group's features.

    Each feature is standardised, and counts alike however many columns it has.
    """
    scale = np.concatenate(
        [kernel_scale(features[n], 1 / len(group), standardise=True) for n in group]
    )
    rows = np.concatenate([np.flatnonzero(y == side)[:_SAMPLES_A_CLASS] for side in (True, False)])
    x = np.hstack([features[name][rows] for name in group]) * scale
    distances = cdist(x, x, "sqeuclidean").astype(np.float32)

    def loss(log_gamma: float) -> float:
        return -separability(np.exp(distances * -float(np.exp(log_gamma))), y[rows])

    best = minimize_scalar(loss, bounds=(-3, 4), method="bounded", options={"xatol": 0.1})
    return Choice(-best.fun, scale * np.float32(np.exp(best.x / 2)))


def order(features: Features, y: np.ndarray, most: int) -> list[Group]:
    """Every feature once, in groups of at most ``most``, from the most separating group down."""
    groups = [group for size in range(1, most + 1) for group in combinations(features, size)]
    chosen: list[Group] = []
    for group in sorted(groups, key=lambda group: -tune(features, group, y).separability):
        if not any(name in earlier for earlier in chosen for name in group):
            chosen.append(group)
    return chosen


def correlations(scores: Features) -> dict[Group, float]:
    """Spearman's rank correlation between every two (N,) scores, from the strongest down.

    A cascade's hit rate is the product of its layers' only so far as these are small.
    """
    found = {
        pair: abs(spearmanr(*map(scores.get, pair)).statistic) for pair in combinations(scores, 2)
    }
    return dict(sorted(found.items(), key=lambda item: -np.nan_to_num(item[1])))
