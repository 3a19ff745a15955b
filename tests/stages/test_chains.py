"""The members of chains, the line through each chain, and its features for validation."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA

from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.pipeline.scene.chain_features import chain_features
from gpudetect.pipeline.scene.chains import MEMBER, VIEWS, fit_chains, members_of, view_of
from gpudetect.pipeline.scene.pose import first_poses
from tests.pictures import bars, regions_of
from tests.stages.records import assert_close, moved, records, rect


def fitted(rects, **fields):
    members = records(MEMBER, rect=rects, **{"weight": 1, "vote": 1} | fields)
    (chain,) = fit_chains(members, np.zeros(len(members), np.int64), 1)
    return chain


def test_each_channel_and_polarity_is_a_view_of_its_own():
    views = np.array([[view_of(channel, side) for side in (BRIGHT, DARK)] for channel in range(3)])
    np.testing.assert_array_equal(views, np.arange(VIEWS).reshape(3, 2))


def test_a_bar_is_the_same_member_on_every_level():
    regions, ids = regions_of(bars((8, 16, 16, 56)), smallest_side=24)
    members = members_of(regions, ids, first_poses(regions, ids), np.float32([[-5, 1]] * 3))
    assert members["plane"].tolist() == [0, 1, 2]
    assert_close(members["rect"], [rect(12, 36, 8, 40)] * 3)
    contrast = 255 >> 3
    expected = {
        "view_id": view_of(0, DARK),
        "logit": 1,
        "weight": expit(1),
        "vote": expit(1) * np.sqrt(contrast),
        "fill": 1,
        "log_aspect": np.log(8 / 40),
        "log_height": np.log(40),
        "log_stroke": np.log(8 * 40 / 96),
        "log_contrast": np.log(contrast),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(members[name], value, atol=5e-3, err_msg=name)


@pytest.mark.parametrize("degrees", [0, 30, -75, 89, 150])
def test_a_straight_chain_runs_rightward_from_its_first_member_to_its_last(degrees):
    letters = [rect(0, 0, 10, 20), rect(20, 0, 10, 20), rect(90, 0, 30, 20)]
    chain = fitted(moved(letters, degrees, (3000, 2000)), weight=[1, 0.5, 0.5])
    expected = moved([rect(50, 0, 110, 20, 180 * (degrees > 90))], degrees, (3000, 2000))
    assert_close(chain["rect"], expected[0])
    assert_close(chain[["evidence", "mean_confidence", "scatter"]].item(), (2, 0.75, 0))


def test_a_lone_member_gives_its_own_pose():
    assert_close(fitted([rect(5, 6, 9, 20, 40)])["rect"], rect(5, 6, 9, 20, 40))


def test_a_long_chain_follows_the_principal_axis_of_its_weighted_members():
    rng = np.random.default_rng(0)
    centres, copies = rng.normal(0, 200, (12, 2)) @ [[1, 0.6], [0, 0.2]], rng.integers(1, 5, 12)
    chain = fitted([rect(*at, 1, 2) for at in centres], weight=copies / 4)
    oracle = PCA().fit(centres.repeat(copies, axis=0))
    assert_close(chain["rect"][4:], oracle.components_[0] * np.sign(oracle.components_[0, 0]))
    strays = oracle.transform(centres.repeat(copies, axis=0))[:, 1]
    assert chain["scatter"] == pytest.approx(strays.std() / 2, rel=1e-3)


def test_uneven_heights_are_scatter_too():
    chain = fitted([rect(0, 0, 10, 10), rect(40, 0, 10, 30)])
    assert_close((chain["rect"][3], chain["scatter"]), (20, 5 / 20))


def test_the_view_with_the_most_votes_wins():
    chain = fitted(
        [rect(x, 0, 10, 20) for x in range(4)],
        view_id=[1, 2, 2, 5],
        plane=[0, 4, 4, 8],
        polarity=[DARK, BRIGHT, BRIGHT, DARK],
        vote=[3, 2, 2, 1],
    )
    assert chain[["view_id", "plane", "polarity"]].item() == (2, 4, BRIGHT)
    assert chain["votes"].tolist() == [0, 3, 4, 0, 0, 1]


def test_chains_are_fitted_apart_whatever_the_order_of_their_members():
    rng = np.random.default_rng(1)
    rects = np.array([rect(*row) for row in rng.uniform(5, 80, (30, 5))])
    members = records(MEMBER, rect=rects, weight=rng.uniform(0.1, 1, 30))
    chain = rng.permutation(30) % 4
    for number, found in enumerate(fit_chains(members, chain, 4)):
        own = members[chain == number][::-1]
        alone = fitted(own["rect"], weight=own["weight"])
        assert_close([*found["rect"], found["scatter"]], [*alone["rect"], alone["scatter"]])


def test_features_are_weighted_means_deviations_and_the_best_logits():
    rng = np.random.default_rng(2)
    names = "log_stroke", "log_contrast", "fill", "log_aspect"
    members = records(MEMBER, **{name: rng.random(30) for name in (*names, "log_height", "weight")})
    logits, chain = np.float32(rng.normal((0, -5), (9, 1), (30, 2))), rng.permutation(30) % 3
    forms = np.column_stack([members[name] for name in names])
    forms[:, 0] -= members["log_height"]
    for number, found in enumerate(chain_features(members, logits, chain, 3)):
        own, weights = chain == number, members["weight"][chain == number]
        deviations = np.sqrt(np.cov(forms[own].T, aweights=weights, ddof=0).diagonal())
        scores = logits[own].clip(-8, 8)
        means = [np.average(x, axis=0, weights=weights) for x in (forms[own], scores)]
        assert_close(found, np.hstack([means[0], deviations, means[1], scores.max(axis=0)]))
