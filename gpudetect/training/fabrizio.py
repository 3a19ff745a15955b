"""The recipe of the model ``fabrizio``: the paper's five SVMs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpudetect.backend.cpu import NumpyBackend
from gpudetect.classifiers import Classifier
from gpudetect.describe import describe
from gpudetect.describe.regions import Regions
from gpudetect.evaluation.datasets import Sample
from gpudetect.io import load_frame
from gpudetect.model import Model
from gpudetect.pipeline import Pipeline
from gpudetect.relations import keep
from gpudetect.settings import Filters, Layer, Rules, Settings, Tmms
from gpudetect.training import fit
from gpudetect.training.corpus import Progress
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN, label_lines, label_regions
from gpudetect.training.truth import rects_of
from gpudetect.validate import describe_lines

LETTERS = Layer(
    "classification",
    {"pseudo-zernike": {"degree": 6}, "fourier": {"points": 30}, "polar": {"size": 30}},
    threshold=-0.9,
    late_fusion=True,
)
SETTINGS = Settings(
    Tmms(window=9, p=(4, 5), weak=16, strong=32, merge_area=400),
    Filters(
        width=(2, 160), height=(10, 128), min_area=16, dilation=1, max_crowd=200, isolation=1.0
    ),
    (LETTERS,),
    Rules(gap_per_height=0.19, margin=0.03),
    validation={"hog": {"bins": 10}, "letters": {}, "confidence": {}},
    threshold=0.45,
)
SAMPLES_A_CLASS = 7000
_FUSION_SAMPLES_A_CLASS = 2000
_FOLDS = 4
_CPU = NumpyBackend()


def train(samples: Sequence[Sample], seed: int, progress: Progress) -> Model:
    """Fit the model on photographs in which all text has boxes."""
    if len(samples) < 2 * _FOLDS:
        raise ValueError(f"fitting afresh needs at least {2 * _FOLDS} photographs to learn from")
    rng = np.random.default_rng(seed)
    shuffled = [samples[index] for index in rng.permutation(len(samples))]
    cut = len(samples) // _FOLDS
    progress("fitting the letters' SVMs", 0, 1)
    first = letter_set(shuffled[cut:], SAMPLES_A_CLASS, rng)
    second = letter_set(shuffled[:cut], _FUSION_SAMPLES_A_CLASS, rng)
    model = Model(SETTINGS, fit_letters(first, second))
    progress("fitting the letters' SVMs", 1, 1)
    progress("fitting validation", 0, 1)
    model = with_validation(model, samples, rng)
    progress("fitting validation", 1, 1)
    return model


def with_validation(model: Model, samples: Sequence[Sample], rng: np.random.Generator) -> Model:
    """The model with an SVM on whole lines, calibrated by cross-validation over photographs."""
    lines = [_lines(model, sample) for sample in samples]
    x, y = (np.concatenate(part) for part in zip(*lines, strict=True))
    fold = np.repeat(rng.permutation(len(samples)) % _FOLDS, [len(labels) for _, labels in lines])
    unseen = np.zeros(len(y), np.float32)
    for held in range(_FOLDS):
        rest = fold != held
        unseen[~rest] = fit.exact_svm(x[rest], y[rest], c=1)(_CPU, x[~rest])
    validation = fit.calibrated(fit.exact_svm(x, y, c=1), unseen, y)
    return replace(model, classifiers=model.classifiers | {"validation": validation})


LetterSet = tuple[dict[str, np.ndarray], np.ndarray]
"""Each descriptor of some regions, and their labels."""


def letter_set(samples: Sequence[Sample], each: int, rng: np.random.Generator) -> LetterSet:
    """Up to ``each`` letters and as many other regions, from those that pass the filters."""
    described, labels = [], []
    for regions, label in _labelled(samples):
        # Every letter, and a bounded share of the far more numerous other regions.
        quota = 4 * each / len(samples) / max((label == BACKGROUND).sum(), 1)
        chosen = (label == TEXT) | (label == BACKGROUND) & (rng.random(len(label)) < quota)
        chosen_regions = regions.of(keep(_CPU, regions.table, chosen, "chosen"))
        described.append(describe(chosen_regions, LETTERS.descriptors))
        labels.append(label[chosen])
    y = np.concatenate(labels)
    classes = [np.flatnonzero(y == kind) for kind in (TEXT, BACKGROUND)]
    each = min(each, *map(len, classes))
    rows = np.concatenate([rng.choice(members, each, replace=False) for members in classes])
    x = {name: np.concatenate([d[name] for d in described])[rows] for name in LETTERS.descriptors}
    return x, y[rows]


def fit_letters(first: LetterSet, second: LetterSet) -> dict[str, Classifier]:
    """An SVM on each descriptor of ``first``, and a fourth on their scores for ``second``."""
    classifiers: dict[str, Classifier] = {}
    scores = []
    for name, x in first[0].items():
        svm = fit.exact_svm(x, first[1], c=4, standardise=name != "polar")
        classifiers[f"{LETTERS.name}.{name}"] = svm
        scores.append(svm(_CPU, second[0][name]))
    fusion = fit.exact_svm(np.column_stack(scores), second[1], c=1, gamma=0.3)
    return classifiers | {LETTERS.name: fusion}


def _labelled(samples: Sequence[Sample]) -> Iterator[tuple[Regions, np.ndarray]]:
    pipeline = Pipeline(Model(SETTINGS, {}))
    for sample in samples:
        regions = pipeline.filter(pipeline.segment(_CPU, [load_frame(sample.image)]))
        table, words = regions.table, rects_of(sample.quads)
        yield regions, label_regions(table["rect"], table["polarity"], words, sample.ignore)


def _lines(model: Model, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The descriptors and labels of one photograph's candidate lines."""
    pipeline = Pipeline(model)
    regions = pipeline.filter(pipeline.segment(_CPU, [load_frame(sample.image)]))
    regions = pipeline.classify(regions, LETTERS)
    text = pipeline.group(regions)
    words, letters = rects_of(sample.quads), text.regions
    of_letters = label_regions(letters["rect"], letters["polarity"], words, sample.ignore)
    true_share = np.bincount(letters["line"], of_letters == TEXT) / np.bincount(letters["line"])
    label = label_lines(text.lines["rect"], true_share, words[sample.ignore])
    known = label != UNKNOWN
    return describe_lines(regions, text, model.settings.validation)[known], label[known]
