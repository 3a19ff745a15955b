"""Fitting with scikit-learn, and the export of what it learned as plain arrays."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from gpudetect.classifiers import Linear, Rbf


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


def calibrated(svm: Rbf, decision: np.ndarray, y: np.ndarray) -> Rbf:
    """The SVM rescaled to give log odds (Platt), from its decisions on samples it has not seen."""
    platt = logistic(decision[:, None], y)
    slope = platt.weights[0]
    return replace(svm, weights=svm.weights * slope, bias=svm.bias * slope + platt.bias)


def logistic(x: np.ndarray, y: np.ndarray) -> Linear:
    """Log odds by logistic regression."""
    fitted = LogisticRegression(max_iter=1000).fit(x, y)
    return Linear(fitted.coef_[0].astype(np.float32), fitted.intercept_.astype(np.float32))
