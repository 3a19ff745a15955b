"""Where each model loses true text, stage by stage, and what its scores mean."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from benchmarks.common import MODELS, parser, print_table
from benchmarks.compare import SETS
from gpudetect import Detector
from gpudetect.evaluation.datasets import Sample, load_dataset
from gpudetect.evaluation.losses import loss_table, survivors
from gpudetect.training.labels import TEXT, UNKNOWN
from gpudetect.training.targets import lines_in
from gpudetect.training.truth import WORD, Truth, rects_of


def main() -> None:
    """Print the tables."""
    options = parser(__doc__)
    options.add_argument("--model", default=MODELS[0])
    given = options.parse_args()
    sets = {name: load_dataset(given.data / "dev" / name) for name in SETS}
    detector, tables = Detector(given.model), {}
    for name, samples in sets.items():
        if table := loss_table(survivors(s, detector.trace(s.image).stages) for s in samples):
            tables[name] = table
    stages = next(iter(tables.values()))
    rows = [[stage, *(f"{table[stage]:.2f}" for table in tables.values())] for stage in stages]
    print_table("True boxes alive after each stage", ["Stage", *tables], rows)
    _calibration(Detector(given.model, threshold=0), sets)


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
