"""Validation of whole lines (Fabrizio, section 5): the SVM that gives each one its score."""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.jit import compiled
from gpudetect.model import Model, ModelError
from gpudetect.model.classifiers import Rbf
from gpudetect.pipeline.classify import probability


def line_scores(model: Model, features: np.ndarray) -> np.ndarray:
    """(N,) the chance that each line is text, from its (N, D) float32 descriptors."""
    svm = model.classifiers["validation"]
    if not isinstance(svm, Rbf) or svm.scale.shape != features.shape[1:]:
        raise ModelError("the model's 'validation' must be a Gaussian SVM on its line descriptors")
    scores = np.empty(len(features), np.float32)
    _gaussian_svm(features, svm.centres, svm.scale, svm.weights, float(svm.bias[0]), scores)
    return scores


@compiled
def _gaussian_svm(
    x: np.ndarray, centres: np.ndarray, scale: np.ndarray, weights: np.ndarray, bias: float,
    scores: np.ndarray,
) -> None:  # fmt: skip
    for line in range(len(x)):
        logit = bias
        for centre in range(len(centres)):
            distance = 0.0
            for feature in range(len(scale)):
                step = (x[line, feature] - centres[centre, feature]) * scale[feature]
                distance += step * step
            logit += weights[centre] * math.exp(-distance)
        scores[line] = probability(logit)
