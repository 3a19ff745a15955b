"""The recipe of the model ``scene``: each classifier is fitted on what the ones before it pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gpudetect.classifiers import Classifier, Linear, Perceptron
from gpudetect.model import Model
from gpudetect.settings import Filters, Layer, Learned, Settings, Tmms
from gpudetect.training import examples, fit
from gpudetect.training.corpus import Examples, Picture, Progress, gather
from gpudetect.training.examples import CPU
from gpudetect.training.fit import Schedule

_UPRIGHT = {"context": {"rows": 6, "columns": 6, "cells_a_height": 2.0}}
_ALONG = {"context": {"rows": 6, "columns": 12, "cells_a_height": 3.0}}
SETTINGS = Settings(
    Tmms(("grey", "red-green", "blue-yellow"), smallest_side=16, weak=14, strong=28),
    Filters(width=(2, 160), height=(3, 96), min_area=10, min_length=5),
    (
        Layer("shape gate", {"shape": {}}),
        Layer("context gate", {"shape": {}} | _UPRIGHT, carry=True),
        Layer("classification", {"shape": {}} | _UPRIGHT, threshold=-1.0, pose=True),
        Layer("alignment", {"shape": {}} | _ALONG, threshold=-1.0, pose=True),
    ),
    Learned(link=1.0, word_margin=(0.03, 0.03), line_margin=(0.1, 0.1)),
    validation={"reading": {}},
)

_HIDDEN = {
    "shape gate": (32, 16),
    "classification": (160, 64),
    "classification.pose": (128, 64),
    "alignment": (160, 64),
    "alignment.pose": (128, 64),
    "links": (32, 16),
    "text": (128, 64),
    "gaps": (96, 32),
    "edges": (96, 48),
    "parts": (64, 32),
}
_HIT_RATES = {"shape gate": 0.93, "context gate": 0.96}
"""The share of text that a gate lets through. A word has several regions, and needs only one."""
_PICTURES_FOR_SMALL_MODELS = 1500
_LEAST_EXAMPLES = 50
_FRESH, _TUNING = Schedule(10, 1.5e-3), Schedule(4, 3e-4)


@dataclass
class Recipe:
    """Fits a model's classifiers one after another, from its own weights where it has them."""

    model: Model
    pictures: Sequence[Picture]
    seed: int
    progress: Progress
    schedules: dict[bool, Schedule] = field(default_factory=lambda: {False: _FRESH, True: _TUNING})

    def layer(self, depth: int) -> None:
        """One layer of the cascade, and its change of pose."""
        layer = self.model.settings.layers[depth]
        gate = layer.name in _HIT_RATES
        found = self._gather(layer.name, partial(examples.regions, self.model, depth), few=gate)
        x, y = found["x"], found["y"]
        if layer.name in _HIDDEN:
            self._perceptron(layer.name, x, y)
        elif layer.name not in self.model.classifiers:
            self._set(layer.name, fit.linear_svm(x, y))
        if gate and y.any():
            self._open_gate(layer.name, x[y].astype(np.float32))
        if layer.pose:
            self._perceptron(f"{layer.name}.pose", x[found["posed"]], found["change"][found["posed"]])

    def links(self) -> None:
        """The links between regions."""
        found = self._gather("links", partial(examples.pairs, self.model), few=True)
        self._perceptron("links", found["x"], found["y"])

    def columns(self) -> None:
        """The three models that read a strip."""
        found = self._gather("text", partial(examples.columns, self.model))
        x, in_words, gap = found["x"], found["in_words"], found["gap"]
        self._perceptron("text", x, found["y"])
        self._perceptron("gaps", x[in_words], gap[in_words])
        self._perceptron("edges", x[in_words & ~gap], found["edges"][in_words & ~gap])

    def validation(self, unseen: Sequence[Picture]) -> None:
        """The calibrated SVM on whole lines, from pictures that no other classifier has seen."""
        work = partial(examples.lines, self.model)
        found = gather("describing for validation", work, unseen, self.seed, self.progress)
        x, y = found["x"], found["y"]
        _require("validation", y)
        svm = fit.nystroem_svm(x, y, centres=128, gamma=0.15, seed=self.seed)
        self._set("validation", fit.calibrated(svm, svm(CPU, x), y))

    def parts(self) -> None:
        """The joining of a character's parts."""
        drawn = [picture for picture in self.pictures if len(picture.truth.characters)]
        if drawn:
            work = partial(examples.parts, self.model)
            found = gather("describing for parts", work, drawn, self.seed, self.progress)
            self._perceptron("parts", found["x"], found["y"])

    def _gather(self, name: str, work: Callable[..., Examples], *, few: bool = False) -> Examples:
        pictures = self.pictures[:_PICTURES_FOR_SMALL_MODELS] if few else self.pictures
        return gather(f"describing for {name}", work, pictures, self.seed, self.progress)

    def _perceptron(self, name: str, x: np.ndarray, y: np.ndarray) -> None:
        start = self.model.classifiers.get(name)
        tuning = isinstance(start, Perceptron)
        if tuning and not _enough(y):
            return  # These pictures have nothing to teach it.
        _require(name, y)
        self.progress(f"fitting {name}", 0, len(y))
        first = start if isinstance(start, Perceptron) else _HIDDEN[name]
        self._set(name, fit.perceptron(x, y, first, self.schedules[tuning], self.seed))
        self.progress(f"fitting {name}", len(y), len(y))

    def _open_gate(self, name: str, text: np.ndarray) -> None:
        """Move a gate's zero to where it passes its share of this text."""
        gate = self.model.classifiers[name]
        cut = np.float32(np.quantile(gate(CPU, text), 1 - _HIT_RATES[name]))
        if isinstance(gate, Perceptron):
            self._set(name, replace(gate, third=np.vstack([gate.third[:-1], gate.third[-1] - cut])))
        elif isinstance(gate, Linear):
            self._set(name, replace(gate, bias=gate.bias - cut))

    def _set(self, name: str, classifier: Classifier) -> None:
        self.model = replace(self.model, classifiers=self.model.classifiers | {name: classifier})


def _enough(y: np.ndarray) -> bool:
    return (min(y.sum(), (~y).sum()) if y.dtype == bool else len(y)) >= _LEAST_EXAMPLES


def _require(name: str, y: np.ndarray) -> None:
    if not _enough(y):
        raise ValueError(f"too few examples to fit {name!r} afresh: start from a trained model")
