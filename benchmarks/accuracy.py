"""Every accuracy figure on the dev sets, for the shipped models and PP-OCR, and the loss table."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from benchmarks import peer
from benchmarks.common import MODELS, machine, parser, print_table
from gpudetect import Detector
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import Sample, load_dataset
from gpudetect.evaluation.losses import loss_table, survivors
from gpudetect.io import load_rgb
from gpudetect.training.labels import TEXT, UNKNOWN
from gpudetect.training.targets import lines_in
from gpudetect.training.truth import WORD, Truth, rects_of

ROWS = [
    ("icdar2003", "word", "ICDAR 2003 F", lambda pairs: metrics.icdar2003(pairs).f),
    ("icdar2003", "word", "DetEval F", lambda pairs: metrics.deteval(pairs).f),
    ("icdar2003", "line", "coverage F", lambda pairs: metrics.coverage(pairs).f),
    ("icdar2015", "word", "IoU F", lambda pairs: metrics.iou(pairs).f),
    ("icdar2015", "line", "coverage F", lambda pairs: metrics.coverage(pairs).f),
    ("td500", "line", "IoU F", lambda pairs: metrics.iou(pairs).f),
    ("plates", "line", "located", metrics.located),
    ("containers", "line", "coverage recall", lambda pairs: metrics.coverage(pairs).recall),
    ("no-text", "line", "boxes an image", metrics.boxes_per_image),
]


def main() -> None:
    """Print the tables."""
    options = parser(__doc__)
    options.add_argument("--models", nargs="*", default=MODELS)
    options.add_argument("--peers", nargs="*", default=peer.NAMES)
    given = options.parse_args()
    print(machine(*(peer.PACKAGES if given.peers else ())))
    sets = {
        name: load_dataset(given.data / "dev" / name) for name in dict.fromkeys(r[0] for r in ROWS)
    }

    found, losses = {}, {}
    for model in given.models:
        detector = Detector(model)
        for name, samples in sets.items():
            alive = []
            for sample in samples:
                trace = detector.trace(sample.image)
                alive.append(survivors(sample, trace.stages))
                for level, boxes in trace.found.items():
                    found.setdefault((model, name, level), []).append((sample, boxes.quads))
            if table := loss_table(alive):
                losses.setdefault(model, {})[name] = table
    for model in given.peers:
        detect = peer.Peer(model)
        for name, samples in sets.items():
            pairs = [(sample, detect(load_rgb(sample.image))) for sample in samples]
            found[model, name, "word"] = found[model, name, "line"] = pairs

    models = [*given.models, *given.peers]
    rows = [
        [f"{name}, {level}", title, *(f"{metric(found[m, name, level]):.3f}" for m in models)]
        for name, level, title, metric in ROWS
    ]
    print_table("Accuracy", ["Set, level", "Metric", *models], rows)
    _calibration(Detector(given.models[0], threshold=0), sets)
    for model, tables in losses.items():
        stages = next(iter(tables.values()))
        rows = [[stage, *(f"{t[stage]:.2f}" for t in tables.values())] for stage in stages]
        print_table(f"True boxes alive after each stage of {model}", ["Stage", *tables], rows)


def _calibration(detector: Detector, sets: dict[str, list[Sample]]) -> None:
    """The share of lines that are on text, by score, in the sets where all text is labelled."""
    scores, labels = [], []
    for sample in (
        s for name in ("icdar2003", "icdar2015", "td500", "no-text") for s in sets[name]
    ):
        found = detector(sample.image)
        scores.append(found.scores)
        labels.append(lines_in(rects_of(found.quads), Truth.of(sample, WORD, complete=True)))
    score, label, rows = np.concatenate(scores), np.concatenate(labels), []
    for low, high in pairwise((0, 0.25, 0.5, 0.75, 0.9, 1)):
        own = (label != UNKNOWN) & (score > low) & (score <= high)
        rows.append([f"{low} to {high}", own.sum(), f"{np.mean(label[own] == TEXT):.2f}"])
    print_table("Calibration", ["Score", "Lines", "Share on text"], rows)


if __name__ == "__main__":
    main()
