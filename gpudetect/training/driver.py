"""Training from labelled folders: splitting them, varying them, and running a model's recipe."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpudetect.detector import Detector
from gpudetect.evaluation.datasets import Sample
from gpudetect.model import DEFAULT_MODEL, Model
from gpudetect.model.classifiers import MLP
from gpudetect.model.settings import SceneSettings
from gpudetect.training import fabrizio, fit, scene, zini
from gpudetect.training.corpus import Picture, Progress, find_fonts, variations
from gpudetect.training.labels import shares
from gpudetect.training.truth import IGNORE, LOOSE, Truth, kind_of_boxes, rects_of

_HELD_OUT = 5
"""One photograph in this many is not learnt from."""
_RUNS = 20
_VARIATIONS_OF_UNSEEN = 14


class Source(NamedTuple):
    """A labelled set."""

    samples: list[Sample]
    complete: bool = True
    """Whether all its text has boxes."""
    loose: bool = False
    """Whether its boxes are roomy, as a whole plate's is."""


def hold_out(sources: Sequence[Source], seed: int) -> tuple[list[Source], list[Source]]:
    """Each set's photographs to learn from, and those to score on.

    Neighbours in a set often show one scene, so they are held out in runs.
    """
    rng = np.random.default_rng(seed)
    learnt: list[Source] = []
    unseen: list[Source] = []
    for source in sources:
        count, runs = len(source.samples), min(len(source.samples), _RUNS)
        run = np.arange(count) * runs // max(count, 1)
        held = rng.permutation(runs)[run] % _HELD_OUT == _HELD_OUT - 1
        for part, wanted in ((learnt, ~held), (unseen, held)):
            part.append(
                source._replace(samples=[source.samples[i] for i in np.flatnonzero(wanted)])
            )
    return learnt, unseen


def train(
    learnt: Sequence[Source],
    unseen: Sequence[Source],
    start: Model | zini.Design | str,
    *,
    views: int,
    fonts: tuple[Path, ...],
    seed: int,
    progress: Progress,
    keep: float = 0.0,
) -> Model:
    """Tune a model, or fit one afresh by the recipe of that name or to a design of Zini's.

    Each photograph is learnt as it is and in ``views`` variations, some of which get synthetic
    text if there are ``fonts``. A fresh ``scene`` fits its last SVM on the ``unseen`` ones. A
    tuned model ends as an average, in which its starting weights have the share ``keep``.
    """
    if not any(len(sample.quads) for source in learnt for sample in source.samples) and not fonts:
        raise ValueError("there are no boxes to learn from")
    if isinstance(start, zini.Design):
        # These features describe upright characters, so the photographs are not varied.
        pictures = corpus(learnt, Model.load(DEFAULT_MODEL), 0, (), seed, progress)
        return zini.train(pictures, start, seed, progress)
    if isinstance(start, str) and not any(source.complete for source in learnt):
        raise ValueError("fitting afresh needs a set in which all text is labelled")
    if start == "fabrizio":
        return fabrizio.train(
            [s for each in learnt if each.complete for s in each.samples], seed, progress
        )
    if isinstance(start, Model) and not isinstance(start.settings, SceneSettings):
        raise ValueError("a model that groups by rules cannot be tuned: fit it afresh")
    if isinstance(start, str):
        _check_fresh_scene(unseen, views, fonts)
    if fonts:
        find_fonts(fonts)

    tuned = start if isinstance(start, Model) else None
    pictures = corpus(learnt, tuned, views, fonts, seed, progress)
    recipe = scene.Recipe(tuned or Model(scene.SETTINGS, {}), pictures, seed, progress)
    for depth in range(len(recipe.model.settings.layers)):
        recipe.layer(depth)
    recipe.letters()
    recipe.links()
    recipe.columns()
    recipe.orientation()
    recipe.spaces()
    if not tuned:
        recipe.validation(corpus(unseen, None, _VARIATIONS_OF_UNSEEN, fonts, seed, progress))
    recipe.parts()
    classifiers = dict(recipe.model.classifiers)
    for name, before in tuned.classifiers.items() if tuned and keep else ():
        if isinstance(before, MLP) and isinstance(after := classifiers[name], MLP):
            classifiers[name] = fit.blended(before, after, keep)
    return replace(recipe.model, classifiers=classifiers)


def corpus(
    sources: Sequence[Source],
    start: Model | None,
    views: int,
    fonts: tuple[Path, ...],
    seed: int,
    progress: Progress,
) -> list[Picture]:
    """The photographs and their variations, shuffled. A small set gets up to twice the views."""
    plain, varied = [], []
    typical = np.mean([len(source.samples) for source in sources])
    for source in sources:
        boost = np.clip(np.sqrt(typical / max(len(source.samples), 1)), 1, 2)
        kind = LOOSE if source.loose else kind_of_boxes(source.samples)
        for done, sample in enumerate(source.samples, 1):
            truth = Truth.of(sample, kind, complete=source.complete)
            if start and not source.complete:
                truth = _completed(
                    truth, Detector(start.lenient(1.0), "numpy", threshold=0), sample
                )
                progress("finding unlabelled text", done, len(source.samples))
            plain.append(Picture(sample.image, truth))
            varied += plain[-1:] * round(views * boost)
    pictures = plain + variations(varied, fonts, seed, progress)
    return [pictures[index] for index in np.random.default_rng(seed).permutation(len(pictures))]


def _check_fresh_scene(unseen: Sequence[Source], views: int, fonts: tuple[Path, ...]) -> None:
    """Refuse at once what would fail only after most of the networks had been fitted."""
    if not fonts:
        raise ValueError("fitting scene afresh needs fonts: characters are learnt from drawn text")
    if not views:
        raise ValueError("fitting scene afresh needs at least one view, on which text is drawn")
    if not any(source.samples for source in unseen):
        raise ValueError(
            f"fitting scene afresh needs a set of at least {_HELD_OUT} photographs, "
            "since its scores are calibrated on some that are held out"
        )


def _completed(truth: Truth, detector: Detector, sample: Sample) -> Truth:
    """With all that might be unlabelled text ignored, so that the rest can serve as background."""
    quads = detector(sample.image).quads
    quads = quads[shares(rects_of(quads), truth.rects).sum(axis=1) < 0.8]
    suspected = Truth(quads, np.full(len(quads), IGNORE), np.arange(len(quads)))
    return replace(truth + suspected, complete=True)
