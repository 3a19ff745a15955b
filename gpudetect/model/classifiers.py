"""Trained classifiers as plain float32 arrays. Each maps (N, D) features to scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpudetect.backend.arrays import Network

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

    @cached_property
    def network(self) -> Network:
        """The same function, as a network of one layer."""
        return Network((np.append(self.weights, self.bias)[:, None],))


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
    def origin(self) -> np.ndarray:
        """The mean centre. Distances lose less to rounding when taken from here."""
        return self.centres.mean(axis=0, dtype=np.float32)

    @cached_property
    def blocks(self) -> list[tuple[Network, Network]]:
        """The centres in blocks, each as two matrix products.

        With ``z = scale (x - origin)``, the first takes ``(z, |z|^2)`` to the kernel's exponents,
        and the second takes the kernel's values to their weighted sum.
        """
        scaled = (self.centres - self.origin) * self.scale
        squares = np.square(scaled).sum(axis=1)
        exponents = np.vstack([2 * scaled.T, -np.ones_like(squares), -squares])
        parts = [slice(i, i + _CENTRES_AT_ONCE) for i in range(0, len(squares), _CENTRES_AT_ONCE)]
        no_bias = np.zeros(1, np.float32)
        return [
            (Network((exponents[:, part],)), Linear(self.weights[part], no_bias).network)
            for part in parts
        ]


@dataclass(frozen=True, eq=False)
class MLP:
    """A multilayer perceptron: two hidden ReLU layers on standardised features.

    It gives a logit, or a regression. The last row of each layer's matrix is its bias.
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
    def network(self) -> Network:
        """All three layers, with the standardisation folded into the first."""
        return Network((*self.hidden_features.layers, self.third))

    @cached_property
    def hidden_features(self) -> Network:
        """The two hidden layers alone."""
        weights = self.first[:-1] * self.scale[:, None]
        bias = self.first[-1] - (self.mean[:, None] * weights).sum(axis=0, dtype=np.float64)
        return Network(
            (np.vstack([weights, bias], dtype=np.float32), self.second), ends_in_relu=True
        )


Classifier = Linear | Rbf | MLP


def _require_shapes(*expected: tuple[np.ndarray, tuple[int, ...]]) -> None:
    for array, shape in expected:
        if array.shape != shape:
            raise ValueError(f"weights of shape {array.shape} stand where {shape} is needed")
