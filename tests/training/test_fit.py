"""Inference on plain arrays is held to scikit-learn's own."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from gpudetect.model.classifiers import MLP
from gpudetect.pipeline.classify import decide, decide_on_host
from gpudetect.training import fit

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_classification(1500, 12, n_informative=8, flip_y=0.15, random_state=0)
X, Y = fit.halved(X * np.arange(1, 13) + 20), Y.astype(bool)


def decisions(backend, classifier):
    return backend.run(lambda ops: decide(ops, classifier, ops.upload(X)))


def test_exact_svm(backend):
    svm = fit.exact_svm(X, Y, c=2, gamma=0.5)
    assert len(svm.centres) > 512  # more than are taken at once
    oracle = make_pipeline(StandardScaler(), SVC(C=2, gamma=0.5 / 12, class_weight="balanced"))
    np.testing.assert_allclose(
        decisions(backend, svm), oracle.fit(X, Y).decision_function(X), atol=5e-3
    )


def test_nystroem_svm(backend):
    svm = fit.nystroem_svm(X, Y, centres=64, gamma=0.5, seed=1)
    basis = Nystroem(gamma=0.5 / 12, n_components=64, random_state=1)
    oracle = make_pipeline(StandardScaler(), basis, LinearSVC(dual=False)).fit(X.astype(float), Y)
    np.testing.assert_allclose(decisions(backend, svm), oracle.decision_function(X), atol=5e-3)


def test_linear_svm(backend):
    oracle = make_pipeline(StandardScaler(), LinearSVC(C=0.01, class_weight="balanced")).fit(X, Y)
    found = decisions(backend, fit.linear_svm(X, Y))
    np.testing.assert_allclose(found, oracle.decision_function(X), atol=0.01)


def test_a_blend_lies_between_its_networks():
    start = fit.mlp(X, Y, (16, 8), fit.Schedule(2, 5e-3), 0)
    tuned = fit.mlp(X, ~Y, start, fit.Schedule(2, 1e-2), 1)
    expected = 0.25 * start.second + 0.75 * tuned.second
    np.testing.assert_allclose(fit.blended(start, tuned, 0.25).second, expected, atol=1e-3)


def test_mlp(backend):
    scaler = StandardScaler().fit(X)
    oracle = MLPClassifier((16, 8), max_iter=10, random_state=0).fit(scaler.transform(X), Y)
    layers = [np.vstack(pair) for pair in zip(oracle.coefs_, oracle.intercepts_, strict=True)]
    ours = MLP(*(a.astype(np.float32) for a in (scaler.mean_, 1 / scaler.scale_, *layers)))
    found = 1 / (1 + np.exp(-decisions(backend, ours)))
    np.testing.assert_allclose(found, oracle.predict_proba(scaler.transform(X))[:, 1], atol=1e-4)


def test_tuning_starts_from_the_given_weights():
    first = fit.mlp(X, Y, (16, 8), fit.Schedule(20, 5e-3), 0)
    assert np.mean((decide_on_host(first, X) > 0) == Y) > 0.8
    barely = fit.mlp(X, ~Y, first, fit.Schedule(1, 1e-7), 1)
    np.testing.assert_allclose(decide_on_host(barely, X), decide_on_host(first, X), atol=0.02)
    turned = fit.mlp(X, ~Y, first, fit.Schedule(20, 1e-2), 1)
    assert np.mean((decide_on_host(turned, X) > 0) == Y) < 0.25


def test_calibration_gives_the_observed_rates():
    svm = fit.exact_svm(X[:700], Y[:700], c=1)
    svm = fit.calibrated(svm, decide_on_host(svm, X[700:]), Y[700:])
    chance = 1 / (1 + np.exp(-decide_on_host(svm, X[700:])))
    for side in (chance < 0.5, chance >= 0.5):
        assert chance[side].mean() == pytest.approx(Y[700:][side].mean(), abs=0.04)
