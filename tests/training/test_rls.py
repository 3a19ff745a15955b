import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV

from gpudetect.pipeline.classify import decide_on_host
from gpudetect.training import fit, rls, selection

RNG = np.random.default_rng(0)
Y = np.arange(400) % 2 == 0
NOISE = fit.halved(RNG.standard_normal((400, 3)))


def test_ridge_and_its_leave_one_out_scores_are_scikit_learns():
    target = NOISE @ (1, -2, 0) + 3 * RNG.standard_normal(400)
    weights, unseen = rls.ridge(NOISE.astype(float), target)
    oracle = RidgeCV(rls.PENALTIES, fit_intercept=False, store_cv_results=True).fit(
        NOISE * 1.0, target
    )
    np.testing.assert_allclose(weights, oracle.coef_, atol=1e-4)
    errors = oracle.cv_results_[:, list(rls.PENALTIES).index(oracle.alpha_)]
    np.testing.assert_allclose((target - unseen) ** 2, errors, rtol=1e-3, atol=1e-4)


def test_with_every_sample_a_centre_it_is_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(rls, "PENALTIES", np.array([0.3]))
    x, y = NOISE[:50], NOISE[:50, 0] * NOISE[:50, 1] > 0
    fitted, _ = rls.rls(x, y, np.ones(3, np.float32), "gaussian", RNG)
    oracle = KernelRidge(alpha=0.3, kernel="rbf", gamma=1).fit(x, 2.0 * y)
    np.testing.assert_allclose(decide_on_host(fitted, NOISE), oracle.predict(NOISE) - 1, atol=5e-3)


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_the_threshold_gives_its_hit_rate_on_new_samples(kernel):
    y = np.arange(4000) % 2 == 0
    x = (np.random.default_rng(1).standard_normal((4000, 2)) + 2 * y[:, None] + 7).astype(
        np.float32
    )
    fitted = rls.rls(x[:2000], y[:2000], np.full(2, 0.5, np.float32), kernel, RNG)
    passed = decide_on_host(rls.at_hit_rate(*fitted, y[:2000], 0.9), x[2000:]) > 0
    assert passed[y[2000:]].mean() == pytest.approx(0.9, abs=0.03)
    assert passed[~y[2000:]].mean() < 0.12


def test_separability_with_a_linear_kernel_is_the_scatter_between_the_classes():
    x = NOISE + Y[:, None]
    expected = sum(side.mean() * np.sum((x[side].mean(0) - x.mean(0)) ** 2) for side in (Y, ~Y))
    assert selection.separability(x @ x.T, Y) == pytest.approx(expected, rel=1e-4)


def test_the_tuned_width_is_the_best():
    features = {"ring": NOISE[:, :2] * np.where(Y, 0.3, 1)[:, None].astype(np.float32)}
    best = selection.tune(features, ("ring",), Y)
    distances = cdist(*[features["ring"] * best.scale] * 2, "sqeuclidean")
    for factor in (0.5, 2):
        assert selection.separability(np.exp(-factor * distances), Y) < best.separability


def test_features_that_tell_only_together_are_paired_and_come_first():
    a = np.sign(NOISE[:, :1])
    features = {
        "noise": NOISE[:, 2:],
        "a": a,
        "weak": NOISE[:, 1:2] + Y[:, None] / 2,
        "b": a * (2 * Y[:, None] - 1),
    }
    assert selection.order(features, Y, most=1)[0] == ("weak",)
    groups = selection.order(features, Y, most=2)
    assert groups[0] == ("a", "b")
    assert sorted(name for group in groups for name in group) == sorted(features)


def test_correlations_are_of_ranks():
    rho = selection.correlations(
        {"other": NOISE[:, 1], "x": NOISE[:, 0], "cubed": -(NOISE[:, 0] ** 3)}
    )
    assert next(iter(rho.items())) == (("x", "cubed"), pytest.approx(1))
    assert rho["other", "x"] < 0.15
