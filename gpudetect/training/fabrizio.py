"""The recipe of the model ``fabrizio``: the paper's five SVMs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpudetect.evaluation.datasets import Sample
from gpudetect.model import Model
from gpudetect.model.classifiers import Classifier
from gpudetect.model.settings import Filters, Layer, PaperSettings, RuleGrouping, Tmms
from gpudetect.pipeline.classify import decide_on_host
from gpudetect.pipeline.papers.descriptors import describe
from gpudetect.pipeline.papers.lines import describe_lines
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.pipeline.papers.rules import mean_by
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import Regions
from gpudetect.training import fit
from gpudetect.training.corpus import Progress
from gpudetect.training.examples import filtered
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN, label_lines, label_regions
from gpudetect.training.truth import rects_of

LETTERS = Layer(
    "classification",
    {"pseudo-zernike": {"degree": 6}, "fourier": {"points": 30}, "polar": {"size": 30}},
    threshold=-0.9,
    late_fusion=True,
)
SETTINGS = PaperSettings(
    Tmms(window=9, p=(4, 5), weak=16, strong=32, merge_area=400),
    Filters(
        width=(2, 160), height=(10, 128), min_area=16, dilation=1, max_crowd=200, isolation=1.0
    ),
    (LETTERS,),
    RuleGrouping(gap_per_height=0.19, margin=0.03),
    validation={"hog": {"bins": 10}, "letters": {}, "confidence": {}},
    threshold=0.45,
)
SAMPLES_A_CLASS = 7000
_FUSION_SAMPLES_A_CLASS = 2000
_FOLDS = 4


def train(samples: Sequence[Sample], seed: int, progress: Progress) -> Model:
    """Fit the model on photographs in which all text has boxes."""
    if len(samples) < 2 * _FOLDS:
        raise ValueError(f"fitting afresh needs at least {2 * _FOLDS} photographs to learn from")
    rng = np.random.default_rng(seed)
    shuffled = [samples[index] for index in rng.permutation(len(samples))]
    cut = len(samples) // _FOLDS
    progress("learning which regions are letters", 0, 1)
    first = letter_set(shuffled[cut:], SAMPLES_A_CLASS, rng)
    second = letter_set(shuffled[:cut], _FUSION_SAMPLES_A_CLASS, rng)
    model = Model(SETTINGS, fit_letters(first, second))
    progress("learning which regions are letters", 1, 1)
    progress("learning which whole lines are text", 0, 1)
    model = with_validation(model, samples, rng)
    progress("learning which whole lines are text", 1, 1)
    return model


def with_validation(model: Model, samples: Sequence[Sample], rng: np.random.Generator) -> Model:
    """The model with an SVM on whole lines, calibrated by cross-validation over photographs."""
    lines = [_lines(model, sample) for sample in samples]
    x, y = (np.concatenate(part) for part in zip(*lines, strict=True))
    fold = np.repeat(rng.permutation(len(samples)) % _FOLDS, [len(labels) for _, labels in lines])
    unseen = np.zeros(len(y), np.float32)
    for held in range(_FOLDS):
        rest = fold != held
        _require_both_classes(y[rest], "lines")
        unseen[~rest] = decide_on_host(fit.exact_svm(x[rest], y[rest], c=1), x[~rest])
    validation = fit.calibrated(fit.exact_svm(x, y, c=1), unseen, y)
    return replace(model, classifiers=model.classifiers | {"validation": validation})


LetterSet = tuple[dict[str, np.ndarray], np.ndarray]
"""Each descriptor of some regions, and their labels."""


def letter_set(samples: Sequence[Sample], each: int, rng: np.random.Generator) -> LetterSet:
    """Up to ``each`` letters and as many other regions, from those that pass the filters."""
    described, labels = [], []
    for sample in samples:
        regions, ids = filtered(Model(SETTINGS, {}), sample.image)
        label = _labels(regions, ids, sample)
        # Every letter, and a bounded share of the far more numerous other regions.
        quota = 4 * each / len(samples) / max((label == BACKGROUND).sum(), 1)
        chosen = (label == TEXT) | (label == BACKGROUND) & (rng.random(len(label)) < quota)
        described.append(describe(Shapes(regions, ids[chosen]), LETTERS.descriptors))
        labels.append(label[chosen])
    y = np.concatenate(labels)
    _require_both_classes(y, "regions")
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
        scores.append(decide_on_host(svm, second[0][name]))
    fusion = fit.exact_svm(np.column_stack(scores), second[1], c=1, gamma=0.3)
    return classifiers | {LETTERS.name: fusion}


def _require_both_classes(labels: np.ndarray, things: str) -> None:
    for label, which in ((TEXT, "are"), (BACKGROUND, "are not")):
        if label not in labels:
            raise ValueError(
                f"too few photographs have {things} that {which} text to fit fabrizio afresh"
            )


def _labels(regions: Regions, ids: np.ndarray, sample: Sample) -> np.ndarray:
    cutouts = regions.cutouts(ids)
    return label_regions(
        cutouts["rect"], cutouts["polarity"], rects_of(sample.quads), sample.ignore
    )


def _lines(model: Model, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The descriptors and labels of one photograph's candidate lines."""
    pipeline, (regions, ids) = PaperPipeline(model), filtered(model, sample.image)
    text = pipeline.group(regions, *pipeline.cascade(regions, ids))
    true_share = mean_by(_labels(regions, text.ids, sample) == TEXT, text.line, len(text.lines))
    label = label_lines(text.lines["rect"], true_share, rects_of(sample.quads)[sample.ignore])
    known = label != UNKNOWN
    return describe_lines(regions, text, model.settings.validation)[known], label[known]
