"""Character boxes and masks against synthetic truth, and what tuning does for an odd typeface.

The text is painted on photographs without text, in typefaces that the model has never seen.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFont

from benchmarks.common import machine, parser, print_table
from gpudetect import Detector
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import Sample
from gpudetect.io import load_rgb
from gpudetect.training.synthetic.fonts import EM, Fonts
from gpudetect.training.synthetic.painting import paint_text
from gpudetect.training.truth import Truth

_PICTURES = 100


def main() -> None:
    """Print the tables."""
    options = parser(__doc__)
    options.add_argument("--chinese", type=Path, help="a font file with Chinese characters")
    options.add_argument("--odd", type=Path, help="the font file of an unusual typeface to tune on")
    given = options.parse_args()
    print(machine())
    latin = [[ImageFont.load_default(EM)]]
    styles = {"Latin": Fonts(latin, [])}
    if given.chinese:
        styles["Latin and Chinese"] = Fonts(latin, [[ImageFont.truetype(given.chinese, EM)]])
    rows = [[name, *_scores(Detector(), given.data, fonts)] for name, fonts in styles.items()]
    header = ["Words, IoU F", "Characters, IoU P", "R", "F", "Mask pixels P", "R", "F"]
    print_table(f"{_PICTURES} synthetic pictures", ["Text", *header], rows)
    if given.odd:
        _tuning(given.data, Fonts([[ImageFont.truetype(given.odd, EM)]], []), header)


def _painted(folder: Path, fonts: Fonts) -> Iterator[tuple[np.ndarray, Truth, np.ndarray]]:
    rng, backgrounds = np.random.default_rng(0), sorted(folder.glob("*.jpg"))
    for index in range(_PICTURES):
        pixels = load_rgb(backgrounds[index % len(backgrounds)]).copy()
        yield pixels, *paint_text(rng, pixels, Truth.blank(), fonts, 6)


def _scores(detector: Detector, data: Path, fonts: Fonts) -> list[str]:
    def truth_of(quads: np.ndarray) -> Sample:
        return Sample(Path(), quads, [""] * len(quads), np.zeros(len(quads), bool))

    words, characters, counts = [], [], np.zeros(3)
    for pixels, truth, ink in _painted(data / "dev/no-text", fonts):
        found = detector.levels(pixels)
        words.append((truth_of(truth.quads), found["word"].quads))
        characters.append((truth_of(truth.characters), found["char"].quads))
        mask = found["char"].mask()
        counts += (mask & ink).sum(), mask.sum(), ink.sum()
    right, marked, true = counts
    masks = right / marked, right / true, 2 * right / (marked + true)
    return [f"{value:.3f}" for value in (metrics.iou(words).f, *metrics.iou(characters), *masks)]


def _tuning(data: Path, fonts: Fonts, header: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), Path(name) / "tuned.npz"
        for index, (pixels, truth, _) in enumerate(_painted(data / "train/no-text", fonts)):
            Image.fromarray(pixels).save(folder / f"img_{index}.jpg", quality=92)
            rows = [",".join(f"{v:.1f}" for v in quad.ravel()) for quad in truth.quads]
            lines = [f"{row},word{index}-{number}\n" for number, row in enumerate(rows)]
            (folder / f"gt_img_{index}.txt").write_text("".join(lines))
        start = time.perf_counter()
        command = [sys.executable, "-m", "gpudetect", "train", name, "--output", str(model)]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        rows = [[str(Path(m).stem), *_scores(Detector(m), data, fonts)] for m in ("scene", model)]
    title = f"An odd typeface; gpudetect train took {seconds:.0f} s on {_PICTURES} other pictures"
    print_table(title, ["Model", *header], rows)


if __name__ == "__main__":
    main()
