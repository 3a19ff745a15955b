"""The experiments of Fabrizio's paper, redone on dev/icdar2003 with the model ``fabrizio``."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from benchmarks.common import parser, print_table
from gpudetect import Detector
from gpudetect.backend.cpu import CPU
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.model import Model
from gpudetect.pipeline.classify import decide_on_host
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.training import fabrizio, fit

_PAPER = {"pseudo-zernike": "83.4", "fourier": "89.5", "polar": "88.7"}
_TEST_SAMPLES_A_CLASS = 1800


def main() -> None:
    """Print the tables."""
    data = parser(__doc__).parse_args().data
    dev = load_dataset(data / "dev/icdar2003")
    train = [
        sample
        for name in ("icdar2003", "no-text")
        for sample in load_dataset(data / "train" / name)
    ]
    model, layer = Model.load("fabrizio"), fabrizio.LETTERS

    rng = np.random.default_rng(0)
    x, y = fabrizio.letter_set(dev, _TEST_SAMPLES_A_CLASS, rng)
    scores = {
        name: decide_on_host(model.classifiers[f"{layer.name}.{name}"], x[name]) for name in x
    }
    fitted, labels = fabrizio.letter_set(train, fabrizio.SAMPLES_A_CLASS, rng)
    # Each descriptor is given the same total variance, or the longest would drown the others.
    weights = {name: 1 / np.sqrt(part.var(axis=0).sum()) for name, part in fitted.items()}
    joined = [np.hstack([parts[name] * weights[name] for name in x]) for parts in (fitted, x)]
    early = fit.exact_svm(joined[0], labels, c=4, standardise=False)
    scores["late fusion"] = PaperPipeline(model).classify(CPU, layer, x)
    scores["early fusion"] = decide_on_host(early, joined[1])
    paper = _PAPER | {"late fusion": "92.9", "early fusion": "worse than late"}
    rows = [[name, f"{100 * np.mean((s > 0) == y):.1f}", paper[name]] for name, s in scores.items()]
    print_table(
        f"Accuracy on {len(y)} regions, half of them letters", ["SVM", "Ours", "Paper"], rows
    )

    papers_features = {k: v for k, v in model.settings.validation.items() if k != "confidence"}
    strict = replace(model, settings=replace(model.settings, validation=papers_features))
    unvalidated = replace(model, settings=replace(model.settings, validation={}, threshold=0))
    variants = {
        "none": unvalidated,
        "HOG and letter statistics": fabrizio.with_validation(strict, train, rng),
        "those and the letters' scores (shipped)": model,
    }
    rows = []
    for name, variant in variants.items():
        detector = Detector(variant, "numpy")
        pairs = [(sample, detector(sample.image, level="word").quads) for sample in dev]
        rows.append(
            [name, *(f"{v:.3f}" for v in metrics.icdar2003(pairs) + metrics.deteval(pairs))]
        )
    rows.append(["the paper, on all of TrialTest", 0.63, "0.50", 0.56, 0.67, 0.61, 0.64])
    header = ["Validation", "ICDAR 2003 P", "R", "F", "DetEval P", "R", "F"]
    print_table("Words", header, rows)


if __name__ == "__main__":
    main()
