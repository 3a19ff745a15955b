"""Fitting with scikit-learn, and the export of what it learned as plain arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, LinearSVC

from gpudetect.model.classifiers import MLP, Linear, Rbf


def halved(x: np.ndarray) -> np.ndarray:
    """Rounded to half precision: centres taken from these are stored exactly, in half the room."""
    return x.astype(np.float16).astype(np.float32)


def kernel_scale(x: np.ndarray, gamma: float, *, standardise: bool) -> np.ndarray:
    """The `Rbf.scale` under which the kernel's exponent averages ``2 gamma`` between samples."""
    variance = x.var(axis=0) + 1e-6
    spread = variance * len(variance) if standardise else np.full_like(variance, variance.sum())
    return np.asarray(np.sqrt(gamma / spread), np.float32)


def exact_svm(
    x: np.ndarray, y: np.ndarray, *, c: float, gamma: float = 1.0, standardise: bool = True
) -> Rbf:
    """An RBF SVM with the two classes weighted alike."""
    x = halved(x)
    scale = kernel_scale(x, gamma, standardise=standardise)
    svm = SVC(C=c, gamma=1.0, class_weight="balanced", cache_size=1000).fit(x * scale, y)
    weights, bias = svm.dual_coef_[0].astype(np.float32), svm.intercept_.astype(np.float32)
    return Rbf(x[svm.support_], scale, weights, bias)


def nystroem_svm(x: np.ndarray, y: np.ndarray, *, centres: int, gamma: float, seed: int) -> Rbf:
    """An RBF SVM on a fixed number of centres, which bounds its cost at inference."""
    x = halved(x)
    scale = kernel_scale(x, gamma, standardise=True)
    basis = Nystroem(gamma=1.0, n_components=min(centres, len(x)), random_state=seed)
    svm = LinearSVC(dual=False).fit(basis.fit_transform((x * scale).astype(np.float64)), y)
    weights = (svm.coef_[0] @ basis.normalization_).astype(np.float32)
    return Rbf(x[basis.component_indices_], scale, weights, svm.intercept_.astype(np.float32))


def linear_svm(x: np.ndarray, y: np.ndarray) -> Linear:
    """A linear SVM with the two classes weighted alike."""
    x = x.astype(np.float32)
    mean, deviation = x.mean(axis=0), x.std(axis=0) + 1e-3
    svm = LinearSVC(C=0.01, dual=False, class_weight="balanced", tol=1e-3)
    svm.fit((x - mean) / deviation, y)
    weights = svm.coef_[0] / deviation
    return Linear(weights.astype(np.float32), (svm.intercept_ - mean @ weights).astype(np.float32))


class Schedule(NamedTuple):
    """How an MLP is fitted."""

    epochs: int
    rate: float
    """The first epoch's learning rate, which then falls along half a cosine."""
    penalty: float = 0.02


def mlp(
    x: np.ndarray, y: np.ndarray, start: MLP | tuple[int, int], schedule: Schedule, seed: int
) -> MLP:
    """A classifier if ``y`` is bool, else a regressor, from earlier weights or of a given width.

    Each epoch is a call of its own, so scikit-learn warns that none of them converges.
    """
    x = x.astype(np.float32)
    if isinstance(start, MLP):
        mean, scale, hidden = start.mean, start.scale, (start.first.shape[1], start.second.shape[1])
    else:
        some = x[:: max(len(x) // 50_000, 1)]
        mean, scale, hidden = some.mean(axis=0), 1 / (some.std(axis=0) + 0.02), start
    x -= mean
    x *= scale
    y = y if y.dtype == bool else y.astype(np.float32)
    network = (MLPClassifier if y.dtype == bool else MLPRegressor)(
        hidden_layer_sizes=hidden,
        alpha=schedule.penalty,
        batch_size=min(len(x), int(np.clip(len(x) // 200, 64, 512))),
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    if isinstance(start, MLP):
        network.fit(x, y)  # makes the attributes that the next two lines replace
        layers = start.first, start.second, start.third
        network.coefs_ = [layer[:-1].copy() for layer in layers]
        network.intercepts_ = [layer[-1].copy() for layer in layers]
    for epoch in range(schedule.epochs):
        falling = (1 + np.cos(np.pi * epoch / schedule.epochs)) / 2
        network.set_params(learning_rate_init=float(schedule.rate * falling)).fit(x, y)
        # The penalty shrinks unused weights into denormals, on which arithmetic crawls.
        for weights in network.coefs_:
            weights[np.abs(weights) < 1e-7] = 0
    fitted = zip(network.coefs_, network.intercepts_, strict=True)
    return MLP(mean, scale, *(halved(np.vstack(layer)) for layer in fitted))


def blended(start: MLP, tuned: MLP, share: float) -> MLP:
    """The tuned network moved back toward its start by this share of the way."""
    pairs = ((getattr(start, n), getattr(tuned, n)) for n in ("first", "second", "third"))
    layers = (halved(share * before + (1 - share) * after) for before, after in pairs)
    return MLP(tuned.mean, tuned.scale, *layers)


def calibrated(svm: Rbf, decision: np.ndarray, y: np.ndarray) -> Rbf:
    """The SVM rescaled to give logits (Platt), from its decisions on samples it has not seen."""
    platt = logistic(decision[:, None], y)
    slope = platt.weights[0]
    return replace(svm, weights=svm.weights * slope, bias=svm.bias * slope + platt.bias)


def logistic(x: np.ndarray, y: np.ndarray) -> Linear:
    """Logits by logistic regression."""
    fitted = LogisticRegression(max_iter=1000).fit(x, y)
    return Linear(fitted.coef_[0].astype(np.float32), fitted.intercept_.astype(np.float32))
