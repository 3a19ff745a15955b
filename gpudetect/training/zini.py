"""The recipe of the model ``zini``: twenty features, in one of the paper's four architectures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from gpudetect.io import ImageLike, load_frame
from gpudetect.model import Model
from gpudetect.model.classifiers import Classifier
from gpudetect.model.settings import (
    ZINI_FEATURES,
    Filters,
    Layer,
    Niblack,
    PaperSettings,
    RuleGrouping,
)
from gpudetect.pipeline.geometry import COS, LENGTH
from gpudetect.pipeline.papers.descriptors import describe
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.training import examples, selection, targets
from gpudetect.training.corpus import Examples, Picture, Progress, gather
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN
from gpudetect.training.rls import Kernel, at_hit_rate, rls
from gpudetect.training.selection import Features, Group
from gpudetect.training.truth import Truth

Architecture = Literal["single", "cascade", "pairs", "combined"]

SETTINGS = PaperSettings(
    Niblack(window=41, k=(3, 10), strong=24),
    Filters(width=(2, 90), height=(10, 90), min_area=20),
    (),
    RuleGrouping(0.5, 0.4, 1.5, min_letters=3, margin=0.15, columns=True),
    threshold=0.0,
)
_ZOOMS = 1.0, 0.8, 1.25
_QUICK_LAYERS = [("aspect ratio",), ("edge contrast",)]
_MOST_SAMPLES_A_CLASS = 4000, 12000
_LEAST_SAMPLES_A_CLASS = 20


class Design(NamedTuple):
    """What to build."""

    architecture: Architecture = "combined"
    kernel: Kernel = "gaussian"
    hit_rate: float = 0.995
    """The share of characters that each layer of a cascade passes."""
    final_hit_rate: float = 0.99
    """The same for the classifier on all remaining features."""


def train(pictures: Sequence[Picture], design: Design, seed: int, progress: Progress) -> Model:
    """Fit the model on the regions of labelled pictures."""
    features, y = training_set(pictures, seed, progress)
    return fit_model(features, y, design, seed, progress)


def training_set(
    pictures: Sequence[Picture], seed: int, progress: Progress
) -> tuple[Features, np.ndarray]:
    """The features and labels of a shuffled sample of the regions, characters first."""
    found = gather("collecting examples of characters", _examples, pictures, seed, progress)
    y, rng = found.pop("y"), np.random.default_rng(seed)
    classes = [rng.permutation(np.flatnonzero(side)) for side in (y, ~y)]
    if min(map(len, classes)) < _LEAST_SAMPLES_A_CLASS:
        raise ValueError("there are too few characters, or too few other regions, to learn from")
    rows = np.concatenate(
        [c[:most] for c, most in zip(classes, _MOST_SAMPLES_A_CLASS, strict=True)]
    )
    return {name: x[rows] for name, x in found.items()}, y[rows]


def fit_model(
    features: Features, y: np.ndarray, design: Design, seed: int, progress: Progress
) -> Model:
    """A layer for each group of features. The layers are fitted independently, as in the paper."""
    groups, rng = _groups(features, y, design.architecture), np.random.default_rng(seed)
    layers, classifiers = [], dict[str, Classifier]()
    for done, group in enumerate(groups, 1):
        monolithic = len(group) > 2
        name = "classification" if monolithic else " and ".join(group)
        x, scale = np.hstack([features[n] for n in group]), selection.tune(features, group, y).scale
        rate = design.final_hit_rate if monolithic else design.hit_rate
        # A small layer is fitted on balanced classes, or its scores would be flat for rare letters.
        rows = slice(None if monolithic else 2 * y.sum())
        fitted = rls(x[rows], y[rows], scale, design.kernel, rng)
        classifiers[name] = at_hit_rate(*fitted, y[rows], rate)
        layers.append(Layer(name, {feature: {} for feature in group}))
        progress("learning which regions are characters", done, len(groups))
    return Model(replace(SETTINGS, layers=tuple(layers)), classifiers)


def labelled(image: ImageLike, truth: Truth) -> tuple[Shapes, np.ndarray]:
    """A picture's regions and their labels.

    A box's characters are the regions in it that are taller than wide and within a fifth of
    their median height, if there are three or more. Emblems, bolts and the rest are unknown.
    """
    regions, ids = examples.filtered(Model(SETTINGS, {}), image)
    label, box = targets.regions_in(regions, ids, truth)
    inside, (width, height) = label == TEXT, regions.cutouts(ids)["rect"][:, LENGTH:COS].T
    label[inside] = UNKNOWN
    for number in np.unique(box[inside]):
        own = inside & (box == number) & (width < height)
        if own.any():
            own &= np.abs(height / np.median(height[own]) - 1) < 0.2
            label[own & (own.sum() >= 3)] = TEXT
    return Shapes(regions, ids), label


def _examples(rng: np.random.Generator, picture: Picture) -> Examples:
    pixels, found = load_frame(picture.image).pixels, []
    for zoom in _ZOOMS:
        zoomed = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        shapes, label = labelled(zoomed, picture.truth.warped(np.diag([zoom, zoom, 1])))
        chosen = (label == TEXT) | examples.at_most(rng, label == BACKGROUND, 40)
        described = describe(
            Shapes(shapes.regions, shapes.ids[chosen]), {name: {} for name in ZINI_FEATURES}
        )
        found.append(described | {"y": label[chosen] == TEXT})
    return {name: np.concatenate([part[name] for part in found]) for name in found[0]}


def _groups(features: Features, y: np.ndarray, architecture: Architecture) -> list[Group]:
    if architecture in ("cascade", "pairs"):
        return selection.order(features, y, most=1 if architecture == "cascade" else 2)
    quick = _QUICK_LAYERS if architecture == "combined" else []
    return [*quick, tuple(name for name in features if (name,) not in quick)]
