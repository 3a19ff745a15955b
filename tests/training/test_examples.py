"""The examples that each network of ``scene`` learns from."""

from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np
import pytest
from scipy.stats import pearsonr
from skimage import data
from sklearn.metrics import roc_auc_score

from gpudetect.model import Model
from gpudetect.pipeline.classify import decide_on_host, predict_on_host
from gpudetect.pipeline.scene.strips import WINDOW_FEATURES
from gpudetect.training import examples
from gpudetect.training.corpus import Picture, gather
from gpudetect.training.synthetic.fonts import Fonts
from gpudetect.training.synthetic.painting import paint_text
from gpudetect.training.truth import Truth
from tests.pictures import lettered
from tests.sets import FONT

SCENE = Model.load("scene")
MAKERS = {
    **{
        layer.name: partial(examples.regions, SCENE, depth)
        for depth, layer in enumerate(SCENE.settings.layers)
    },
    "letters": partial(examples.letters, SCENE),
    "links": partial(examples.pairs, SCENE),
    "text.slice_encoder": partial(examples.slices, SCENE),
    "text": partial(examples.columns, SCENE),
    "spaces": partial(examples.possible_spaces, SCENE),
    "orientation": partial(examples.orientations, SCENE),
    "validation": partial(examples.lines, SCENE),
    "parts": partial(examples.parts, SCENE),
}


def picture(pixels, truth):
    return Picture(cv2.imencode(".png", pixels)[1].tobytes(), truth)


@cache
def painted():
    rng, grounds = np.random.default_rng(0), [data.coffee(), data.rocket(), data.astronaut()]
    truths = [paint_text(rng, each, Truth.blank(), Fonts([[FONT]], []), 12)[0] for each in grounds]
    return list(map(picture, grounds, truths))


@cache
def examples_for(name):
    return gather(name, MAKERS[name], painted(), 0, lambda *_: None)


def outputs(name, x):
    return predict_on_host(SCENE.network(name), np.ascontiguousarray(x, np.float32))


@pytest.mark.parametrize(
    "name", [name for name in MAKERS if name not in ("alignment", "orientation")]
)
def test_the_shipped_classifier_agrees_with_its_examples(name):
    """It would not if features and labels were out of step, or unlike those of detection."""
    found = examples_for(name)
    assert roc_auc_score(found["y"], decide_on_host(SCENE.classifiers[name], found["x"])) > 0.75


@pytest.mark.parametrize(
    ("network", "source", "chosen", "target"),
    [
        ("classification.pose", "classification", "posed", "deltas"),
        ("edges", "text", "in_words", "edges"),
    ],
)
def test_the_shipped_regressor_follows_its_targets(network, source, chosen, target):
    found = examples_for(source)
    x = found["x"][found[chosen]]
    said = outputs(network, x[:, :WINDOW_FEATURES] if network == "edges" else x)
    assert pearsonr(said, found[target][found[chosen]]).statistic.min() > 0.3


def test_strips_run_both_ways_and_the_shipped_network_tells_which():
    found = examples_for("orientation")
    forward = found["y"][:, 0] > 0
    assert 0.1 < forward.mean() < 0.9
    assert roc_auc_score(forward, outputs("orientation", found["x"])[:, 0]) > 0.85


@pytest.mark.parametrize(
    "pixels",
    [np.full((60, 80, 3), 200, np.uint8), np.zeros((1, 1), np.uint8), data.gravel()[:99, :99]],
    ids=["blank", "one pixel", "texture"],
)
@pytest.mark.parametrize("labelled", [False, True])
def test_a_picture_without_text_gives_examples_that_join_the_others(pixels, labelled):
    """If it is ``labelled``, it has boxes in which nothing can be found."""
    truth = painted()[0].truth.warped(np.diag([-9.0, -9, 1])) if labelled else Truth.blank()
    for name, make in MAKERS.items():
        found, usual = make(np.random.default_rng(0), picture(pixels, truth)), examples_for(name)
        assert {n: (x.shape[1:], x.dtype) for n, x in found.items()} == {
            n: (x.shape[1:], x.dtype) for n, x in usual.items()
        }, name
        assert len(found["x"]) == len(found["y"])
        assert not found["y"].any()


@pytest.mark.parametrize("name", ["classification", "letters", "text", "validation"])
def test_text_without_a_box_is_background_only_where_the_labels_are_complete(name):
    pixels, blank = lettered((9, 9, "Harbour Road"), size=(300, 70))[0], Truth.blank()
    complete, partly = (
        MAKERS[name](np.random.default_rng(0), picture(pixels, truth))["y"]
        for truth in (blank, replace(blank, complete=False))
    )
    assert (set(complete), len(partly)) == ({False}, 0)
