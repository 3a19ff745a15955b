"""Regularised least squares, with leave-one-out scores in closed form (Zini, section 2.3)."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from gpudetect.model.classifiers import Linear, Rbf
from gpudetect.training.fit import halved

Kernel = Literal["gaussian", "linear"]
PENALTIES = np.logspace(-3, 2, 11)


def rls(
    x: np.ndarray, y: np.ndarray, scale: np.ndarray, kernel: Kernel, rng: np.random.Generator
) -> tuple[Linear | Rbf, np.ndarray]:
    """A fit to +1 and -1, and each sample's score by the fit that left it out.

    The penalty is the one with the least leave-one-out error. The Gaussian kernel is
    ``exp(-|scale (a - b)|^2)``. It is expanded on a subset of the samples that grows with the
    features, and the score tends to -1 far from all of them.
    """
    x, target = halved(x), np.where(y, 2.0, 0.0)
    if kernel == "linear":
        mean = x.mean(axis=0)
        weights, unseen = ridge(np.column_stack([(x - mean) * scale, np.ones(len(x))]), target)
        slopes = weights[:-1] * scale
        bias = weights[-1:] - 1 - mean @ slopes
        return Linear(slopes.astype(np.float32), bias.astype(np.float32)), unseen - 1

    centres = np.unique(x[rng.permutation(len(x))[: 16 + 12 * x.shape[1]]], axis=0)
    scaled = (centres * scale).astype(np.float64)
    # Whitening by the centres' own kernel makes the plain penalty the function's norm.
    values, vectors = np.linalg.eigh(rbf_kernel(scaled, gamma=1.0))
    kept = values > 1e-4 * values[-1]
    whiten = vectors[:, kept] / np.sqrt(values[kept])
    weights, unseen = ridge(rbf_kernel(x * scale, scaled, gamma=1.0) @ whiten, target)
    fitted = Rbf(centres, scale, (whiten @ weights).astype(np.float32), np.full(1, -1, np.float32))
    return fitted, unseen - 1


def ridge(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the leave-one-out predictions, at the best of `PENALTIES`."""
    values, vectors = np.linalg.eigh(design.T @ design)
    turned = design @ vectors
    shrink = 1 / (values[:, None] + PENALTIES)
    weights = shrink * (target @ turned)[:, None]
    residuals = (target[:, None] - turned @ weights) / (1 - np.square(turned) @ shrink)
    best = np.square(residuals).sum(axis=0).argmin()
    return vectors @ weights[:, best], target - residuals[:, best]


def at_hit_rate(
    fitted: Linear | Rbf, unseen: np.ndarray, y: np.ndarray, rate: float
) -> Linear | Rbf:
    """The classifier with its zero moved to where it passes this share of the positives."""
    cut = np.quantile(unseen[y], 1 - rate, method="lower") - 1e-3
    return replace(fitted, bias=fitted.bias - np.float32(cut))
