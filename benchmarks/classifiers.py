"""Why ``scene`` classifies regions as it does: each choice's average precision and its time."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score

from benchmarks.common import add_cache_option, machine, milliseconds, parser, print_table, quietly
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.model import Model
from gpudetect.model.classifiers import Classifier
from gpudetect.model.settings import ZINI_FEATURES
from gpudetect.pipeline.classify import decide_on_host
from gpudetect.pipeline.papers import descriptors
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.scene import cascade
from gpudetect.training import driver, examples, fit, scene, targets
from gpudetect.training.corpus import Examples, Picture, gather
from gpudetect.training.labels import TEXT, UNKNOWN

_MODEL = Model(scene.SETTINGS, {})
_SHAPE, _CONTEXT = (list(scene.SETTINGS.layers[depth].descriptors) for depth in (0, 2))
_ZINI = list(ZINI_FEATURES)
_SETS = "icdar2003", "icdar2015"
_SCHEDULE = fit.Schedule(10, 1.5e-3, 0.1)
_CHOICES = [
    ("shape", _SHAPE, "MLP"),
    ("shape and Zini's 20", _SHAPE + _ZINI, "MLP"),
    ("shape and context", _CONTEXT, "linear SVM"),
    ("shape and context", _CONTEXT, "RBF SVM, 512 centres"),
    ("shape and context", _CONTEXT, "MLP"),
    ("shape, context and Zini's 20", _CONTEXT + _ZINI, "MLP"),
]
_FITS = {
    "linear SVM": fit.linear_svm,
    "RBF SVM, 512 centres": partial(fit.nystroem_svm, centres=512, gamma=0.5, seed=0),
    "MLP": partial(fit.mlp, start=(128, 64), schedule=_SCHEDULE, seed=0),
}


def main() -> None:
    """Print the table."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    given = add_cache_option(parser(__doc__)).parse_args()
    print(machine())
    trained_on, classifiers, tests = given.cache.cache(_fitted)(given.data)

    picture = load_dataset(given.data / "dev" / _SETS[-1])[0].image
    regions, ids = examples.filtered(_MODEL, picture)
    rows = []
    for (title, names, kind), classifier in zip(_CHOICES, classifiers, strict=True):
        scores = [
            average_precision_score(test["y"], decide_on_host(classifier, _joined(test, names)))
            for test in tests
        ]
        describe = partial(_described, regions, names=names)
        times = (
            milliseconds(describe, [ids], 9),
            milliseconds(partial(decide_on_host, classifier), [_joined(describe(ids), names)], 9),
        )
        microseconds = (f"{1000 * spent / len(ids):.2f}" for spent in times)
        rows.append([title, kind, *(f"{score:.3f}" for score in scores), *microseconds])
    header = ["Descriptors", "Classifier", *_SETS, "µs to describe", "µs to classify"]
    print_table(f"Average precision of regions, fitted on {trained_on}", header, rows)


def _fitted(data: Path) -> tuple[int, list[Classifier], list[Examples]]:
    """The number of training examples, a classifier for each choice, and each test set."""

    def collected(split: str, *names: str) -> Examples:
        sources = [driver.Source(load_dataset(data / split / name)) for name in names]
        return gather("", _examples, driver.corpus(sources, None, 0, (), 0, quietly), 0, quietly)

    train = collected("train", *_SETS)
    classifiers = [_FITS[kind](_joined(train, names), train["y"]) for _, names, kind in _CHOICES]
    return len(train["y"]), classifiers, [collected("dev", name) for name in _SETS]


def _examples(rng: np.random.Generator, picture: Picture) -> Examples:
    regions, ids = examples.filtered(_MODEL, picture.image)
    label = targets.regions_in(regions, ids, picture.truth).label
    chosen = (label != UNKNOWN) & (rng.random(len(label)) < np.where(label == TEXT, 0.5, 0.1))
    return _described(regions, ids[chosen], _CONTEXT + _ZINI) | {"y": label[chosen] == TEXT}


def _described(regions: Regions, ids: np.ndarray, names: list[str]) -> Examples:
    """The named descriptors, whether they are ``scene``'s or Zini's."""
    layer = scene.SETTINGS.layers[2]
    layer = replace(layer, descriptors={n: d for n, d in layer.descriptors.items() if n in names})
    own = cascade.describe(regions, cascade.Candidates.of(regions, ids), layer)
    described = {name: features.dense() for name, features in own.items()}
    if zinis := {name: {} for name in names if name in _ZINI}:
        described |= descriptors.describe(Shapes(regions, ids), zinis)
    return described


def _joined(described: Examples, names: list[str]) -> np.ndarray:
    return np.hstack([described[name] for name in names])


if __name__ == "__main__":
    main()
