"""The recipe of the model ``scene``: each classifier is fitted on what the ones before it pass."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from gpudetect.backend.cpu import CPU
from gpudetect.backend.hog import SLICE, Grid
from gpudetect.model import Model
from gpudetect.model.classifiers import MLP, Classifier, Linear
from gpudetect.model.settings import Filters, Layer, LearnedGrouping, SceneSettings, Tmms
from gpudetect.pipeline.classify import decide_on_host, predict_on_host
from gpudetect.pipeline.scene.cascade import encode_slices
from gpudetect.pipeline.scene.pipeline import ScenePipeline
from gpudetect.pipeline.scene.strips import WINDOW_FEATURES
from gpudetect.training import examples, fit
from gpudetect.training.corpus import Examples, Picture, Progress, gather
from gpudetect.training.fit import Schedule

_UPRIGHT = {"context": {"rows": 6, "columns": 6, "cells_a_height": 2.0}}
_ALONG = {"context": {"rows": 6, "columns": 12, "cells_a_height": 3.0}}
_OWN = {"shape": {}, "detail": {"rows": 5, "columns": 5, "cells_a_height": 4.0}}
SETTINGS = SceneSettings(
    Tmms(("grey", "red-green", "blue-yellow"), smallest_side=16, weak=14, strong=28),
    Filters(width=(2, 160), height=(3, 96), min_area=10, min_length=5),
    (
        Layer("shape gate", {"shape": {}}),
        Layer("context gate", {"shape": {}} | _UPRIGHT, 0.05, carry=("shape", "context")),
        Layer("classification", _OWN | _UPRIGHT, -1.6, carry=tuple(_OWN), pose=True),
        Layer("alignment", _OWN | _ALONG, -1.3, carry=("shape",), pose=True, scan=True),
    ),
    LearnedGrouping(
        link=2.3,
        scatter=0.3,
        evidence=0.9,
        extension=2.75,
        text=-1.25,
        word=0.5,
        gap=0.0,
        bridge=0.5,
        word_margin=-0.015,
        line_margin=0.06,
    ),
    validation={"reading": {}, "traits": {}},
    threshold=0.5,
)

_HIDDEN = {
    "shape gate": (32, 16),
    "classification": (128, 64),
    "classification.pose": (128, 64),
    "alignment": (160, 64),
    "alignment.pose": (128, 64),
    "alignment.slice_encoder": (96, 48),
    "letters": (128, 48),
    "links": (32, 16),
    "text": (128, 64),
    "text.slice_encoder": (128, 64),
    "gaps": (96, 32),
    "spaces": (48, 24),
    "edges": (96, 48),
    "orientation": (64, 32),
    "parts": (64, 32),
    "boxes": (48, 24),
}
_PENALTIES = {
    "shape gate": 0.01,
    "classification.pose": 0.05,
    "alignment.pose": 0.05,
    "alignment.slice_encoder": 0.02,
    "letters": 0.1,
    "links": 0.01,
    "text.slice_encoder": 0.02,
    "spaces": 0.05,
    "edges": 0.1,
    "orientation": 0.05,
    "parts": 0.1,
    "boxes": 0.002,
}
"""The weight decay of the regressors and small models. The rest overfit, and take far more."""
_PURPOSES = {
    "shape gate": "which shapes may be letters",
    "context gate": "which surroundings may be text",
    "classification": "which regions are text",
    "classification.pose": "where a region's line lies",
    "alignment": "which levelled regions are text",
    "alignment.pose": "where a levelled region's line lies",
    "alignment.slice_encoder": "the strokes round a region",
    "letters": "what lone characters look like",
    "links": "which regions are in one line",
    "text": "where the words of a line are",
    "text.slice_encoder": "the strokes along a line",
    "gaps": "where the gaps of a line are",
    "edges": "where the edges of a word are",
    "spaces": "which gaps end words",
    "orientation": "which way letters face",
    "validation": "which whole lines are text",
    "parts": "which parts make one character",
    "boxes": "how tight a word's box should be",
}
"""What each classifier learns, as progress messages say it."""
_HIT_RATES = {"shape gate": 0.82, "context gate": 0.96}
"""The share of text that a gate lets through. A word has several regions, and needs only one."""
_PICTURES_FOR_SMALL_MODELS = 1500
_PICTURES_FOR_PARTS = 5000
_PICTURES_FOR_COLUMNS = 9000
_ROWS_AT_ONCE = 20_000
_LENIENCE = 1.0
_LEAST_EXAMPLES = 20
_FRESH, _TUNING, _SMALL = Schedule(7, 1.5e-3), Schedule(4, 3e-4), Schedule(8, 2e-3)


@dataclass
class Recipe:
    """Fits a model's classifiers one after another, from its own weights where it has them."""

    model: Model
    pictures: Sequence[Picture]
    seed: int
    progress: Progress

    def layer(self, depth: int) -> None:
        """One layer of the cascade, and its pose deltas."""
        layer = self.model.settings.layers[depth]
        gate = layer.name in _HIT_RATES
        found = self._gather(layer.name, partial(examples.regions, self._lenient, depth), few=gate)
        x, y = found["x"], found["y"]
        posed, networks = found["posed"], {}
        if layer.name in _HIDDEN:
            networks[layer.name] = self._with_encoded_slices(layer, x, y) if layer.scan else x, y
        elif layer.name not in self.model.classifiers:
            self._set(layer.name, fit.linear_svm(x, y))
        if layer.pose:
            networks[f"{layer.name}.pose"] = x[posed], found["deltas"][posed]
        self._fit(networks)
        if gate and y.any():
            self._open_gate(layer.name, x[y])

    def letters(self) -> None:
        """The network that tells a single character."""
        work, pictures = partial(examples.letters, self.model), self.pictures[:_PICTURES_FOR_PARTS]
        found = gather(_collecting("letters"), work, pictures, self.seed, self.progress)
        self._fit({"letters": (found["x"], found["y"])})

    def links(self) -> None:
        """The links between regions."""
        found = self._gather("links", partial(examples.pairs, self.model), few=True)
        self._fit({"links": (found["x"], found["y"])})

    def columns(self) -> None:
        """The networks that find the words of a strip."""
        if "text.slice_encoder" not in self.model.classifiers:
            work = partial(examples.slices, self._lenient)
            some = self.pictures[:_PICTURES_FOR_COLUMNS]
            found = gather(_collecting("text.slice_encoder"), work, some, self.seed, self.progress)
            self._fit({"text.slice_encoder": (found["x"], found["y"])})
        found = self._gather("text", partial(examples.columns, self._lenient))
        in_words, gap, x = found["in_words"], found["gap"], found["x"][:, :WINDOW_FEATURES]
        edges = in_words & ~gap
        self._fit(
            {
                "text": (found["x"], found["y"]),
                "gaps": (x[in_words], gap[in_words]),
                "edges": (x[edges], found["edges"][edges]),
            }
        )

    def spaces(self) -> None:
        """The network that says which gaps end words."""
        work = partial(examples.possible_spaces, self.model)
        some = self.pictures[:_PICTURES_FOR_COLUMNS]
        found = gather(_collecting("spaces"), work, some, self.seed, self.progress)
        self._fit({"spaces": (found["x"], found["y"])})

    def orientation(self) -> None:
        """The way that letters face, which only drawn text tells."""
        drawn = [picture for picture in self.pictures if len(picture.truth.characters)]
        if drawn or "orientation" not in self.model.classifiers:
            work, pictures = partial(examples.orientations, self.model), drawn[:_PICTURES_FOR_PARTS]
            found = gather(_collecting("orientation"), work, pictures, self.seed, self.progress)
            self._fit({"orientation": (found["x"], found["y"])})

    def validation(self, unseen: Sequence[Picture]) -> None:
        """The calibrated SVM on whole lines, from pictures that no other classifier has seen."""
        work = partial(examples.lines, self.model)
        found = gather(_collecting("validation"), work, unseen, self.seed, self.progress)
        x, y = found["x"], found["y"]
        _require("validation", y)
        svm = fit.nystroem_svm(x, y, centres=256, gamma=0.35, seed=self.seed)
        # Drawn text is plentiful and easy, and would make every score too high.
        real = ~found["drawn"] if _enough(y[~found["drawn"]]) else slice(None)
        self._set("validation", fit.calibrated(svm, decide_on_host(svm, x[real]), y[real]))

    def parts(self) -> None:
        """The joining of a character's parts, and the tightening of words round theirs."""
        work, pictures = partial(examples.parts, self.model), self.pictures[:_PICTURES_FOR_PARTS]
        found = gather(_collecting("parts"), work, pictures, self.seed, self.progress)
        self._fit({"parts": (found["x"], found["y"]), "boxes": (found["words"], found["deltas"])})
        # Some true boxes are careless, and pull a least-squares fit away from the careful ones.
        x, y = found["words"], found["deltas"]
        if _enough(y):
            weight = (
                np.abs(predict_on_host(self.model.network("boxes"), x) - y).mean(axis=1) + 0.02
            ) ** -2
            rows = np.random.default_rng(self.seed).choice(
                len(y), 8 * len(y), p=weight / weight.sum()
            )
            self._fit({"boxes": (x[rows], y[rows])})

    @property
    def _lenient(self) -> Model:
        """The model with its learned thresholds lowered.

        Little background gets through the layers on pictures that they were fitted on, and what
        comes after them needs to see as much as other pictures will send it.
        """
        settings = self.model.settings
        layers = tuple(
            layer
            if layer.name in _HIT_RATES
            else replace(layer, threshold=layer.threshold - _LENIENCE)
            for layer in settings.layers
        )
        group = replace(ScenePipeline(self.model).grouping, evidence=0.25)
        return replace(self.model, settings=replace(settings, layers=layers, group=group))

    def _with_encoded_slices(self, layer: Layer, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A layer's features and its slice encoder's, which is fitted first if there is none."""
        name, context = f"{layer.name}.slice_encoder", layer.descriptors["context"]
        grid = Grid(context["rows"], context["columns"])
        blocks = np.array_split(x[:, -grid.size - 1 :], len(x) // _ROWS_AT_ONCE + 1)
        if name not in self.model.classifiers:
            # Only the slices near a region are sure to share its label.
            rng, places = np.random.default_rng(self.seed), grid.columns - SLICE + 1
            near = []
            for block in blocks:
                rows = (
                    np.arange(len(block)) * places + places // 2 + rng.integers(-2, 2, len(block))
                )
                near.append(CPU.slices(block.astype(np.float32), grid)[rows].astype(x.dtype))
            self._fit({name: (np.concatenate(near), y)})
        encoder = self.model.slice_encoder(layer.name)
        found = [encode_slices(CPU, encoder, block.astype(np.float32), layer) for block in blocks]
        return np.hstack([x, np.concatenate(found, dtype=x.dtype)])

    def _gather(self, name: str, work: Callable[..., Examples], *, few: bool = False) -> Examples:
        pictures = self.pictures[:_PICTURES_FOR_SMALL_MODELS] if few else self.pictures
        return gather(_collecting(name), work, pictures, self.seed, self.progress)

    def _fit(self, networks: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
        """Fit MLPs side by side. Their products are too small to share between threads."""
        jobs = {}
        for name, (x, y) in networks.items():
            start = self.model.classifiers.get(name)
            tuning = isinstance(start, MLP)
            if tuning and not _enough(y):
                continue  # These pictures have nothing to teach it.
            _require(name, y)
            first = start if isinstance(start, MLP) else _HIDDEN[name]
            schedule = _SMALL if name == "boxes" else _TUNING if tuning else _FRESH
            schedule = schedule._replace(penalty=_PENALTIES.get(name, 0.5))
            jobs[name] = delayed(fit.mlp)(x, y, first, schedule, self.seed)
        if jobs:
            task = f"learning {_PURPOSES.get(next(iter(jobs)), next(iter(jobs)))}"
            self.progress(task, 0, len(jobs))
            with (
                threadpool_limits(1, "blas"),
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ):
                fitted = Parallel(-1, prefer="threads")(jobs.values())
            for name, network in zip(jobs, fitted, strict=True):
                self._set(name, network)
            self.progress(task, len(jobs), len(jobs))

    def _open_gate(self, name: str, text: np.ndarray) -> None:
        """Move a gate's zero to where it passes its share of this text."""
        gate = self.model.classifiers[name]
        cut = np.float32(np.quantile(decide_on_host(gate, text), 1 - _HIT_RATES[name]))
        if isinstance(gate, MLP):
            self._set(name, replace(gate, third=np.vstack([gate.third[:-1], gate.third[-1] - cut])))
        elif isinstance(gate, Linear):
            self._set(name, replace(gate, bias=gate.bias - cut))

    def _set(self, name: str, classifier: Classifier) -> None:
        self.model = replace(self.model, classifiers=self.model.classifiers | {name: classifier})


def _collecting(name: str) -> str:
    return f"collecting examples of {_PURPOSES.get(name, name)}"


def _enough(y: np.ndarray) -> bool:
    return (min(y.sum(), (~y).sum()) if y.dtype == bool else len(y)) >= _LEAST_EXAMPLES


def _require(name: str, y: np.ndarray) -> None:
    if not _enough(y):
        raise ValueError(f"too few examples to fit {name!r} afresh: start from a trained model")
