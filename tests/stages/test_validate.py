"""The SVM that scores lines, and the choice among scored lines."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.svm import SVC

from gpudetect.model import Model, ModelError
from gpudetect.model.classifiers import Linear, Rbf
from gpudetect.pipeline.scene.pipeline import ScenePipeline
from gpudetect.pipeline.text import CHILD, LINE, children_of
from gpudetect.pipeline.validate import line_scores
from tests.stages.records import assert_close, records, rect

SCENE = Model.load("scene")
X = np.random.default_rng(0).standard_normal((200, 3), np.float32)
SCALE = np.float32([1, 0.5, 0.1])


def validated_by(classifier):
    return replace(SCENE, classifiers={"validation": classifier})


def test_scores_are_the_logistic_function_of_scikit_learns_decisions():
    oracle = SVC(gamma=1).fit(X[:100] * SCALE, X[:100, 0] * X[:100, 1] > 0.2)
    weights, bias = np.float32(oracle.dual_coef_[0]), np.float32(oracle.intercept_)
    model = validated_by(Rbf(X[oracle.support_], SCALE, weights, bias))
    assert_close(line_scores(model, X), expit(oracle.decision_function(X * SCALE)), atol=1e-5)
    assert line_scores(model, X[:0]).shape == (0,)


@pytest.mark.parametrize(("bias", "score"), [(-1e4, 0), (1e4, 1)])
def test_an_extreme_decision_does_not_overflow(bias, score):
    svm = Rbf(X[:1], SCALE, np.float32([1]), np.float32([bias]))
    assert line_scores(validated_by(svm), X[:2]).tolist() == [score] * 2


@pytest.mark.parametrize("model", [SCENE, validated_by(Linear(SCALE, np.float32([0])))])
def test_a_classifier_of_another_width_or_kind_is_refused(model):
    with pytest.raises(ModelError, match="must be a Gaussian SVM"):
        line_scores(model, X)


def test_a_line_that_is_not_wanted_hides_no_other():
    rects = [rect(0, 0, 100, height) for height in (20, 31, 9, 30, 20)]
    lines = records(LINE, rect=rects, evidence=[50, 40, 30, 2, 1], score=[0.4, 0.8, 0.8, 0.5, 0.5])
    kept = ScenePipeline(SCENE, threshold=0.5, heights=(10, 30)).select(lines)
    assert kept.tolist() == [False, False, False, True, False]


def test_words_follow_the_lines_that_stay():
    words = records(CHILD, parent=[2, 0, 1, 2], rect=[rect(x, 0, 1, 1) for x in range(4)])
    left, chosen = children_of(words, np.array([True, False, True]))
    assert (left["parent"].tolist(), left["rect"][:, 0].tolist()) == ([1, 0, 1], [0, 1, 3])
    assert chosen.tolist() == [True, True, False, True]
    assert words["parent"].tolist() == [2, 0, 1, 2]
