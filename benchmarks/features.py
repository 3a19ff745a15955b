"""Every feature that takes one image, through Python and the command line, on seven pictures."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from benchmarks.common import MODELS, command, milliseconds, print_table
from benchmarks.pictures import assortment
from gpudetect import Detector, binarize, redact_image
from gpudetect.io.outputs import Outputs
from gpudetect.writers import Format, Result, write

Ready = Callable[[np.ndarray], Callable[[], object]]
"""Does what a feature needs done first, and returns the work to time."""

_MILLISECONDS_EACH = 600
_METHODS = "tmms", "sauvola", "niblack"
_COMMANDS = {
    **{f"detect --model {model}": "" for model in MODELS},
    **{f"binarize --method {method}": "--output black.png" for method in _METHODS},
    "detect --crops crops": "",
    "detect --draw drawn": "",
    **{f"detect --level word --format {form}": f"--output {form}" for form in get_args(Format)},
    "redact": "--output hidden.jpg",
}


def in_python(scratch: Path) -> dict[str, Ready]:
    """The features by name. Crops, drawings, masks and files are of words found beforehand."""
    detector = Detector(backend="numpy")

    def alone(work: Callable[[np.ndarray], object]) -> Ready:
        return lambda image: partial(work, image)

    def written(form: Format, image: np.ndarray) -> Callable[[], object]:
        result = Result("image", Path("image"), detector(image, level="word"))
        return partial(write, [result], form, scratch / form, Outputs())

    return {
        **{model: alone(Detector(model, "numpy")) for model in MODELS},
        **{f"binarize.{method}": alone(getattr(binarize, method)) for method in _METHODS},
        "crops": lambda image: partial(detector(image, level="word").crops, image),
        "draw": lambda image: partial(detector(image, level="word").draw, image),
        "mask": lambda image: detector(image, level="word").mask,
        **{f"write {form}": partial(written, form) for form in get_args(Format)},
        "redact_image": alone(partial(redact_image, detector=detector)),
    }


def timed(ready: Ready, *images: np.ndarray) -> float:
    """A feature's milliseconds per picture. Quick work is noisy, so it is repeated most."""
    works = [ready(image) for image in images]
    first = milliseconds(lambda work: work(), works, 1)
    rounds = min(int(_MILLISECONDS_EACH / first / len(works)), 25)
    return milliseconds(lambda work: work(), works, rounds) if rounds > 1 else first


def report(given: argparse.Namespace) -> None:
    """Print the tables."""
    pictures = assortment(given.data)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = (
            [name, *(f"{timed(ready, image):.1f}" for image in pictures.values())]
            for name, ready in in_python(scratch).items()
        )
        print_table("Milliseconds in Python, from decoded pixels", ["Feature", *pictures], rows)

        files = [scratch / f"{number}.jpg" for number in range(len(pictures))]
        for file, image in zip(files, pictures.values(), strict=True):
            Image.fromarray(image).save(file, quality=90)
        rows = (
            [line, *(f"{command(scratch, *line.split(), f, *rest.split()):.2f}" for f in files)]
            for line, rest in _COMMANDS.items()
        )
        print_table("Seconds on the command line, from start to exit", ["Command", *pictures], rows)
