"""Why ``scene`` classifies regions as it does: each choice's average precision and its time."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score

from benchmarks.common import machine, milliseconds, parser, print_table
from gpudetect.describe import ZINI, describe
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.model import Model
from gpudetect.relations import keep
from gpudetect.training import driver, examples, fit, scene, targets
from gpudetect.training.corpus import Examples, Picture, gather
from gpudetect.training.examples import CPU
from gpudetect.training.labels import TEXT, UNKNOWN

_MODEL = Model(scene.SETTINGS, {})
_SHAPE, _CONTEXT = (scene.SETTINGS.layers[depth].descriptors for depth in (0, 2))
_ZINI = {name: {} for name in ZINI}
_SETS = "icdar2003", "icdar2015"
_SCHEDULE = fit.Schedule(10, 1.5e-3, 0.1)
_CHOICES = [
    ("shape", _SHAPE, "perceptron"),
    ("shape and Zini's 20", _SHAPE | _ZINI, "perceptron"),
    ("shape and context", _CONTEXT, "linear SVM"),
    ("shape and context", _CONTEXT, "RBF SVM, 512 centres"),
    ("shape and context", _CONTEXT, "perceptron"),
    ("shape, context and Zini's 20", _CONTEXT | _ZINI, "perceptron"),
]
_FITS = {
    "linear SVM": fit.linear_svm,
    "RBF SVM, 512 centres": partial(fit.nystroem_svm, centres=512, gamma=0.5, seed=0),
    "perceptron": partial(fit.perceptron, start=(128, 64), schedule=_SCHEDULE, seed=0),
}


def main() -> None:
    """Print the table."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    data = parser(__doc__).parse_args().data
    print(machine())

    def pictures(split: str, *names: str) -> list[Picture]:
        sources = [driver.Source(load_dataset(data / split / name)) for name in names]
        return driver.corpus(sources, None, 0, (), 0, lambda *_: None)

    parts = [pictures("train", *_SETS), *(pictures("dev", name) for name in _SETS)]
    train, *tests = (gather("", _examples, part, 0, lambda *_: None) for part in parts)
    timed = examples.filtered(_MODEL, parts[-1][0].image)
    rows = []
    for title, descriptors, kind in _CHOICES:
        x, *unseen = (np.hstack([part[name] for name in descriptors]) for part in (train, *tests))
        fitted = _FITS[kind](x, train["y"])
        scores = [
            average_precision_score(t["y"], fitted(CPU, u))
            for t, u in zip(tests, unseen, strict=True)
        ]
        jobs = (
            lambda _, named=descriptors: describe(timed.of(timed.table), named),
            partial(fitted, x=x[: timed.table.capacity]),
        )
        times = [1000 * milliseconds(CPU.run, [job], 9) / timed.table.capacity for job in jobs]
        rows.append([title, kind, *(f"{s:.3f}" for s in scores), *(f"{t:.1f}" for t in times)])
    header = ["Descriptors", "Classifier", *_SETS, "µs to describe", "µs to classify"]
    print_table(f"Average precision of regions, fitted on {len(train['y'])}", header, rows)


def _examples(rng: np.random.Generator, picture: Picture) -> Examples:
    regions = examples.filtered(_MODEL, picture.image)
    label = targets.regions_in(regions, picture.truth).label
    chosen = (label != UNKNOWN) & (rng.random(len(label)) < np.where(label == TEXT, 0.5, 0.1))
    regions = regions.of(keep(CPU, regions.table, chosen, "examples"))
    return describe(regions, _CONTEXT | _ZINI) | {"y": label[chosen] == TEXT}


if __name__ == "__main__":
    main()
