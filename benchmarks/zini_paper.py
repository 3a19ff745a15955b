"""The experiments of Zini's paper: fitted on train, and tested on dev's plates and containers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from benchmarks.common import add_cache_option, machine, milliseconds, parser, print_table, quietly
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.model import Model
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.training import driver, selection, targets, zini
from gpudetect.training.corpus import Picture
from gpudetect.training.examples import filtered
from gpudetect.training.labels import TEXT, UNKNOWN
from gpudetect.training.rls import rls
from gpudetect.training.truth import WORD, Truth

_TABLE_2 = (
    "0.87/0.89 0.51/0.64 0.75/0.82 0.45/0.82 0.44/0.78 0.54/0.60 0.73/0.89 0.51/0.71 0.60/0.62 "
    "0.63/0.74 0.55/0.62 0.70/0.72 0.75/0.83 0.55/0.55 0.60/0.69 0.75/0.85 0.90/0.96 0.89/0.93 "
    "0.85/0.91 0.61/0.85"
)
_ARCHITECTURES = "single", "cascade", "pairs", "combined"
_SETS = {"plates": (False, True), "containers": (False, False), "no-text": (True, False)}

Roc = tuple[np.ndarray, np.ndarray]


def main() -> None:
    """Print the tables, and draw the ROC curves."""
    options = add_cache_option(parser(__doc__))
    options.add_argument("--plot", type=Path, help="where to save the ROC curves")
    given = options.parse_args()
    print(machine())
    features, y, models = given.cache.cache(_fitted)(given.data)
    _single_features(features, y)
    print("\nLayers of pairs:", "; ".join(layer.name for layer in models["pairs"].settings.layers))
    curves = {
        name: _architectures(name, models, _pictures(given.data / "dev", name))
        for name in list(_SETS)[:2]
    }
    _segmentation(given.data)
    if given.plot:
        _plot(curves, given.plot)


def _pictures(split: Path, *names: str) -> list[Picture]:
    sources = [driver.Source(load_dataset(split / name), *_SETS[name]) for name in names]
    return driver.corpus(sources, Model.load("scene"), 0, (), 0, quietly)


def _fitted(data: Path) -> tuple[selection.Features, np.ndarray, dict[str, Model]]:
    """The training set's features and labels, and a model of each architecture."""
    features, y = zini.training_set(_pictures(data / "train", *_SETS), 0, quietly)
    models = {a: zini.fit_model(features, y, zini.Design(a), 0, quietly) for a in _ARCHITECTURES}
    return features, y, models


def _single_features(features: selection.Features, y: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    chosen = np.concatenate([rng.choice(np.flatnonzero(side), 500, False) for side in (y, ~y)])
    features, y = {name: x[chosen] for name, x in features.items()}, y[chosen]
    rows, of_characters = [], {}
    for (name, x), paper in zip(features.items(), _TABLE_2.split(), strict=True):
        scale = selection.tune(features, (name,), y).scale
        unseen = [rls(x, y, scale, kernel, rng)[1] for kernel in ("linear", "gaussian")]
        rows.append([name, *(f"{np.mean((u > 0) == y):.2f}" for u in unseen), *paper.split("/")])
        of_characters[name] = unseen[1][y]
    header = ["Feature", "Linear", "Gaussian", "Paper, linear", "Paper, Gaussian"]
    print_table("Leave-one-out accuracy on 500 characters and 500 other regions", header, rows)
    rho = selection.correlations(of_characters)
    (pair, most), values = next(iter(rho.items())), np.array(list(rho.values()))
    print(f"\nSpearman: {np.mean(values < 0.3):.0%} of pairs under 0.3; most {most:.2f}, {pair}")


def _architectures(name: str, models: dict[str, Model], pictures: list[Picture]) -> dict[str, Roc]:
    found, labels = zip(*(zini.labelled(*picture) for picture in pictures), strict=True)
    label = np.concatenate(labels)
    y, rows, curves = label[label != UNKNOWN] == TEXT, [], {}
    times = _times(models, found)
    for architecture, model in models.items():
        scores = np.vstack([_layer_scores(model, shapes) for shapes in found])[label != UNKNOWN]
        passed = (scores > 0).all(axis=1)
        # A cascade has one operating point. A last classifier's threshold draws a curve.
        last = np.where((scores[:, :-1] > 0).all(axis=1), scores[:, -1], -np.inf)
        sweeps = architecture in ("single", "combined")
        false, hit, _ = roc_curve(y, np.maximum(last, -1e9) if sweeps else passed)
        curves[architecture] = (false, hit) if sweeps else (false[1:2], hit[1:2])
        equal = f"{np.maximum(false, 1 - hit).min():.1%}" if sweeps else ""
        rates = f"{passed[y].mean():.1%}", f"{passed[~y].mean():.1%}"
        speed = f"{times[architecture]:.1f}", f"{times['single'] / times[architecture]:.1f}x"
        rows.append([architecture, equal, *rates, *speed])
    header = [
        "Architecture",
        "Equal error rate",
        "Hits",
        "False positives",
        "ms per image",
        "Speed",
    ]
    print_table(f"{name}: {y.sum()} characters and {(~y).sum()} other regions", header, rows)
    return curves


def _times(models: dict[str, Model], found: Sequence[Shapes]) -> dict[str, float]:
    """Milliseconds per image. The models take turns at each, so a slow spell falls on them all."""
    spent = [[_cascade_time(model, shapes) for model in models.values()] for shapes in found]
    return dict(zip(models, np.mean(spent, axis=0), strict=True))


def _cascade_time(model: Model, shapes: Shapes) -> float:
    pipeline = PaperPipeline(model)
    return milliseconds(lambda ids: pipeline.cascade(shapes.regions, ids), [shapes.ids])


def _layer_scores(model: Model, shapes: Shapes) -> np.ndarray:
    """(N, layers): every layer's decision value for every region."""
    pipeline, layers = PaperPipeline(model), model.settings.layers
    return np.column_stack([pipeline.scores(shapes.regions, shapes.ids, each) for each in layers])


def _segmentation(data: Path) -> None:
    """The share of characters that are a region of their own, on the best level for their word."""
    separate = total = 0
    for sample in load_dataset(data / "dev/icdar2003"):
        regions, ids = filtered(Model(zini.SETTINGS, {}), sample.image)
        label, box = targets.regions_in(regions, ids, Truth.of(sample, WORD, complete=True))
        for number in np.flatnonzero(~sample.ignore):
            planes = regions.table["plane"][ids][(label == TEXT) & (box == number)]
            separate += min(np.bincount(planes, minlength=1).max(), len(sample.texts[number]))
            total += len(sample.texts[number])
    print(f"\nNiblack keeps {separate / total:.0%} of the {total} characters of icdar2003")


def _plot(curves: dict[str, dict[str, Roc]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    for axes, (name, named) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        for architecture, (false, hit) in named.items():
            axes.plot(false, hit, "-" if len(hit) > 1 else "o", label=architecture)
        axes.set(title=name, xlabel="false positives", ylabel="hits", xscale="log")
        axes.set(xlim=(1e-4, 0.5), ylim=(0.7, 1.005))
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    main()
