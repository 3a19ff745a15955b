"""The layers of the cascade, and their slice encoders against plain loops."""

from dataclasses import replace

import numpy as np
import pytest

from gpudetect.backend.cpu import CPU
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import SHAPE_FEATURES
from gpudetect.model import Model, ModelError
from gpudetect.model.classifiers import MLP, Linear
from gpudetect.model.settings import Layer
from gpudetect.pipeline.scene.cascade import Candidates, describe, encode_slices, run_layer
from gpudetect.pipeline.scene.pipeline import ScenePipeline
from tests.pictures import bars, lettered, regions_of
from tests.stages.records import assert_close, rect

ROWS, COLUMNS, BINS = 2, 7, 8
CONTEXT = {"context": {"rows": ROWS, "columns": COLUMNS, "cells_a_height": 2.0}}
SCANNING = Layer("scanning", CONTEXT, scan=True)
SCENE = Model.load("scene")
HEIGHTS = 10, 40, 20, 30
BARS = bars(*[(40 * n + 10, 10, 40 * n + 16, 10 + height) for n, height in enumerate(HEIGHTS)])


def network(rng):
    size = 3 * ROWS * BINS
    shapes = (size,), (size,), (size + 1, 9), (10, 5), (6, 1)
    return MLP(*(rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes))


def hidden_features(encoder, grid):
    for start in range(COLUMNS - 2):
        x = np.concatenate([grid[:, column].ravel() for column in range(start, start + 3)])
        x = (x - encoder.mean) * encoder.scale
        for layer in (encoder.first, encoder.second):
            x = np.maximum(np.append(x, 1) @ layer, 0)
        yield x


def context_of(grids):
    return np.column_stack([grids.reshape(len(grids), -1), np.ones(len(grids))]).astype(np.float32)


def by_height():
    """A model whose layer ``tall`` scores by log height, and lowers a pose by a quarter of it."""
    log_height = np.eye(SHAPE_FEATURES, dtype=np.float32)[1]
    layers = np.append(log_height, 0)[:, None], [[1], [0]], [[0, 1 / 4, 0, 0, 0], [0, 0, 0, 1, 0]]
    pose = MLP(0 * log_height, 1 + 0 * log_height, *(np.float32(layer) for layer in layers))
    tall = Linear(log_height, np.float32([0]))
    return replace(SCENE, classifiers={"tall": tall, "tall.pose": pose})


def test_encoded_slices_are_pooled_over_every_place(backend):
    rng = np.random.default_rng(0)
    encoder, grids = network(rng), rng.random((20, ROWS, COLUMNS, BINS))

    def job(ops):
        hog = ops.upload(context_of(grids))
        return ops.download(encode_slices(ops, encoder.hidden_features, hog, SCANNING))

    each = np.array([list(hidden_features(encoder, grid)) for grid in grids])
    expected = np.hstack([each.mean(axis=1), each.max(axis=1)])
    np.testing.assert_allclose(backend.run(job), expected, atol=1e-4)


def test_a_stroke_gives_the_same_features_wherever_it_stands():
    rng = np.random.default_rng(1)
    grids = np.zeros((4, ROWS, COLUMNS, BINS))
    grids[[0, 1, 2], :, [2, 3, 4]] = rng.random((ROWS, BINS))
    encoder = network(rng).hidden_features
    first, *moved, blank = encode_slices(CPU, encoder, context_of(grids), SCANNING)
    np.testing.assert_allclose(moved, [first, first], atol=1e-5)
    assert np.abs(first - blank).max() > 0.1


def test_another_kind_of_slice_encoder_is_refused():
    linear = Linear(np.zeros(3 * ROWS * BINS, np.float32), np.zeros(1, np.float32))
    with pytest.raises(ModelError, match="'text' must be an MLP"):
        replace(SCENE, classifiers={"text.slice_encoder": linear}).slice_encoder("text")


@pytest.mark.parametrize(("least", "rows"), [(5, [0, 1, 2, 3]), (25, [1, 3]), (50, [])])
def test_a_layer_keeps_what_scores_over_its_threshold_and_moves_those_poses(least, rows):
    regions, ids = regions_of(BARS)
    given = Candidates.of(regions, ids, np.float32([[0], [1], [2], [3]]))
    layer = Layer("tall", {"shape": {}}, np.log(least), pose=True)
    kept = run_layer(regions, by_height(), given, layer)
    assert kept.ids.tolist() == ids[rows].tolist()
    for row, scores, pose in zip(rows, kept.scores, kept.poses["rect"], strict=True):
        height = HEIGHTS[row]
        assert_close(scores, [row, np.log(height)])
        y = 10 + height / 2 + height * np.log(height) / 4
        assert_close(pose, rect(40 * row + 13, y, height, height))
    np.testing.assert_array_equal(given.poses, Candidates.of(regions, ids).poses)


def test_a_carried_descriptor_is_that_of_the_regions_which_stayed():
    regions, ids = regions_of(BARS)
    layer = Layer("tall", {"shape": {}}, np.log(25), carry=("shape",))
    kept = run_layer(regions, by_height(), Candidates.of(regions, ids), layer)
    assert_close(kept.carried["shape"].dense()[:, 1], np.log([40, 30]))
    assert describe(regions, kept, layer)["shape"] is kept.carried["shape"]


def test_the_whole_cascade_is_its_layers_one_after_another():
    pipeline = ScenePipeline(SCENE)
    regions = pipeline.segment(CPU, [Frame(lettered((20, 20, "Harbour Road 27"))[0])])
    filtered, found = pipeline.cascade(regions)
    expected = Candidates.of(regions, filtered)
    for layer in SCENE.settings.layers:
        expected = run_layer(regions, SCENE, expected, layer)
    assert 13 <= len(found.ids) < len(filtered)
    np.testing.assert_equal(found[:3], expected[:3])
