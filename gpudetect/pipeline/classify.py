"""Running a classifier: on the backend for descriptors made there, or on the host."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpudetect.backend.arrays import Array, Features, Network
from gpudetect.backend.cpu import CPU
from gpudetect.backend.jit import jitable
from gpudetect.backend.protocol import Primitives
from gpudetect.model.classifiers import Classifier, Rbf


def decide(ops: Primitives, classifier: Classifier, x: Array) -> np.ndarray:
    """(N,) decision values, ready on the host, for (N, D) float32 descriptors on the backend."""
    if isinstance(classifier, Rbf):
        values = ops.download(_gaussian_sum(ops, classifier, x))
    else:
        values = ops.predict(classifier.network, [Features(ops.xp.ascontiguousarray(x))])
    ops.wait()
    return values[:, 0]


def decide_on_host(classifier: Classifier, x: np.ndarray) -> np.ndarray:
    """`decide` for (N, D) features of any precision that the host has."""
    return decide(CPU, classifier, np.asarray(x, np.float32))


def predict_on_host(network: Network, x: np.ndarray) -> np.ndarray:
    """(N, outputs): a network's outputs for contiguous float32 features that the host has made."""
    return CPU.predict(network, [Features(x)])


@jitable
def probability(logit: Any) -> Any:
    """The logistic function of a number or an array, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


@jitable
def clipped(value: float, limit: float) -> float:
    """A number kept between ``-limit`` and ``limit``."""
    return min(max(value, -limit), limit)


@jitable
def deviation(mean: float, mean_square: float) -> float:
    """The standard deviation, from the mean and the mean of the squares."""
    return math.sqrt(max(mean_square - mean * mean, 0.0))


def _gaussian_sum(ops: Primitives, svm: Rbf, x: Array) -> Array:
    """(N, 1): the SVM as matrix products, which suits thousands of rows and centres."""
    xp = ops.xp
    x = (x - ops.constant(svm.origin)) * ops.constant(svm.scale)
    x = xp.concatenate([x, (x * x).sum(axis=1, keepdims=True)], axis=1)
    total = xp.full((len(x), 1), float(svm.bias[0]), xp.float32)
    for exponents, weights in svm.blocks:
        kernel = ops.product(x, exponents)
        total += ops.product(xp.exp(kernel, out=kernel), weights)
    return total
