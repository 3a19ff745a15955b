"""Trained classifiers as plain arrays: each is one array function from (N, D) to scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpudetect.backend.protocol import Primitives
from gpudetect.fusion import fusable
from gpudetect.table import Array

_CENTRES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Linear:
    """``x @ weights + bias``: a linear SVM, or a calibration."""

    weights: np.ndarray
    """(D,)"""
    bias: np.ndarray
    """(1,)"""

    def __post_init__(self) -> None:
        _require_shapes((self.weights, (self.weights.size,)), (self.bias, (1,)))

    def __call__(self, ops: Primitives, x: Array) -> Array:
        """(N,) decision values."""
        return x @ ops.constant(self.weights) + float(self.bias[0])


@dataclass(frozen=True, eq=False)
class Rbf:
    """``sum_i weights[i] exp(-|scale (x - centres[i])|^2) + bias``: an SVM with a Gaussian kernel.

    The centres are its support vectors, or a fixed set where it was fitted through a Nystroem
    map. ``scale`` holds both the features' standardisation and the root of the kernel's gamma.
    """

    centres: np.ndarray
    """(M, D)"""
    scale: np.ndarray
    """(D,)"""
    weights: np.ndarray
    """(M,)"""
    bias: np.ndarray
    """(1,)"""

    def __post_init__(self) -> None:
        centres, features = self.centres.shape
        _require_shapes((self.scale, (features,)), (self.weights, (centres,)), (self.bias, (1,)))

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, np.ndarray]:
        """An origin among the centres, and a matrix that takes (x, |x|^2, 1) to the exponents."""
        origin = self.centres.mean(axis=0, dtype=np.float32)
        scaled = (self.centres - origin) * self.scale
        squares = np.square(scaled).sum(axis=1)
        return origin, np.column_stack([2 * scaled, -np.ones_like(squares), -squares])

    def __call__(self, ops: Primitives, x: Array) -> Array:
        """(N,) decision values."""
        return ops.by_rows(partial(self._decide, ops), x)

    def _decide(self, ops: Primitives, x: Array) -> Array:
        xp = ops.xp
        origin, exponents = map(ops.constant, self._prepared)
        weights = ops.constant(self.weights)
        x = (x - origin) * ops.constant(self.scale)
        squares = (x * x).sum(axis=1, keepdims=True)
        x = xp.concatenate([x, squares, xp.ones_like(squares)], axis=1)
        total = xp.full(len(x), float(self.bias[0]), xp.float32)
        for start in range(0, len(self.weights), _CENTRES_AT_ONCE):
            block = slice(start, start + _CENTRES_AT_ONCE)
            kernel = x @ exponents[block].T
            total += xp.exp(kernel, out=kernel) @ weights[block]
        return total


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Two rectified hidden layers on standardised features, giving log odds or a regression.

    The last row of each layer's matrix is its bias.
    """

    mean: np.ndarray
    scale: np.ndarray
    first: np.ndarray
    second: np.ndarray
    third: np.ndarray

    def __post_init__(self) -> None:
        size = self.mean.size
        _require_shapes((self.mean, (size,)), (self.scale, (size,)))
        for layer in (self.first, self.second, self.third):
            _, outputs = layer.shape
            _require_shapes((layer, (size + 1, outputs)))
            size = outputs

    @cached_property
    def _first_on_raw_features(self) -> np.ndarray:
        weights = self.first[:-1] * self.scale[:, None]
        return np.vstack([weights, self.first[-1] - self.mean @ weights])

    def __call__(self, ops: Primitives, x: Array) -> Array:
        """(N,) outputs, or (N, K) where there are several."""
        return ops.by_rows(partial(self._forward, ops), x)

    def findings(self, ops: Primitives, x: Array) -> Array:
        """(N, F) the last hidden layer."""
        for layer in (self._first_on_raw_features, self.second):
            matrix = ops.constant(layer)
            x = rectified(ops.xp, x @ matrix[:-1], matrix[-1])
        return x

    def _forward(self, ops: Primitives, x: Array) -> Array:
        matrix = ops.constant(self.third)
        x = self.findings(ops, x) @ matrix[:-1]
        x += matrix[-1]
        return x[:, 0] if x.shape[1] == 1 else x


Classifier = Linear | Rbf | Perceptron
KINDS: dict[str, type[Classifier]] = {"linear": Linear, "rbf": Rbf, "perceptron": Perceptron}


def _require_shapes(*expected: tuple[np.ndarray, tuple[int, ...]]) -> None:
    for array, shape in expected:
        if array.shape != shape:
            raise ValueError(f"weights of shape {array.shape} stand where {shape} is needed")


@fusable
def rectified(xp: Any, x: Array, bias: Array) -> Array:
    """``max(x + bias, 0)``, in the place of ``x``."""
    x += bias
    return xp.maximum(x, 0, out=x)


@fusable
def probability(ops: Primitives, logit: Array) -> Array:
    """The logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * ops.xp.tanh(0.5 * logit)
