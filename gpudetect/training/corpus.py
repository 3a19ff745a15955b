"""Augmenting training images and extracting examples from them, in parallel on every core."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image

from gpudetect.io import load_frame
from gpudetect.io.limit import pillow_limit
from gpudetect.training.augment import degrade_to_jpeg, random_crop_near_text, random_warp
from gpudetect.training.synthetic.fonts import Fonts
from gpudetect.training.synthetic.painting import paint_text, render_flat_text
from gpudetect.training.truth import Truth

Item = TypeVar("Item")
Result = TypeVar("Result")
Examples = dict[str, np.ndarray]
"""Arrays by name, each with a row for each training example."""
Progress = Callable[[str, int, int], None]
"""Called with the name of the current step, the number of items done, and their total."""

_CHUNK_SIZE = 16
_PAINT_PROBABILITY = 0.7
_CROP_PROBABILITY = 0.2
_FLAT_TEXT_PROBABILITY = 0.08


class Picture(NamedTuple):
    """A training image, as a path or a file's bytes, with its ground truth."""

    image: Path | bytes
    truth: Truth


def variations(
    photographs: Sequence[Picture], fonts: tuple[Path, ...], seed: int, progress: Progress
) -> list[Picture]:
    """Return an augmented copy of each photograph. With ``fonts``, most get synthetic text."""
    return list(
        _parallel_map(
            partial(_augment, fonts), photographs, seed, "augmenting photographs", progress
        )
    )


def gather(
    task: str,
    examples_of: Callable[[np.random.Generator, Picture], Examples],
    pictures: Sequence[Picture],
    seed: int,
    progress: Progress,
) -> Examples:
    """Call ``examples_of`` on every picture, and concatenate the arrays of each name.

    ``task`` is the name of this step in progress messages.
    """
    found = list(_parallel_map(examples_of, pictures, seed, task, progress))
    return {name: np.concatenate([part.pop(name) for part in found]) for name in list(found[0])}


def _parallel_map(
    work: Callable[[np.random.Generator, Item], Result],
    items: Sequence[Item],
    seed: int,
    task: str,
    progress: Progress,
) -> Iterator[Result]:
    """Yield ``work(rng, item)`` for each item, in order.

    Each item has its own random generator, so the results do not depend on the number of cores.
    """
    starts = range(0, len(items), _CHUNK_SIZE)
    limit = Image.MAX_IMAGE_PIXELS
    jobs = (
        delayed(_run_chunk)(work, items[at : at + _CHUNK_SIZE], seed, at, limit) for at in starts
    )
    parallel = Parallel(
        -1 if len(items) > 4 * _CHUNK_SIZE else 1, return_as="generator", max_nbytes=None
    )
    for start, results in zip(starts, parallel(jobs), strict=True):
        progress(task, start + len(results), len(items))
        yield from results


def _run_chunk(
    work: Callable[[np.random.Generator, Item], Result],
    items: Sequence[Item],
    seed: int,
    start: int,
    limit: int | None,
) -> list[Result]:
    # A worker process does not inherit the caller's `Image.MAX_IMAGE_PIXELS`.
    with pillow_limit(limit):
        return [work(np.random.default_rng([seed, n]), item) for n, item in enumerate(items, start)]


def _augment(fonts: tuple[Path, ...], rng: np.random.Generator, photograph: Picture) -> Picture:
    if fonts and rng.random() < _FLAT_TEXT_PROBABILITY:
        pixels, truth = render_flat_text(rng, find_fonts(fonts))
        return Picture(cv2.imencode(".png", pixels)[1].tobytes(), truth)
    pixels = load_frame(photograph.image).pixels
    if pixels.ndim == 2:
        pixels = np.repeat(pixels[:, :, None], 3, axis=2)
    pixels, truth = random_warp(rng, pixels, photograph.truth)
    if fonts and rng.random() < _PAINT_PROBABILITY:
        truth = paint_text(rng, pixels, truth, find_fonts(fonts), int(rng.integers(3, 11)))[0]
    if rng.random() < _CROP_PROBABILITY:
        pixels, truth = random_crop_near_text(rng, pixels, truth)
    return Picture(degrade_to_jpeg(rng, pixels), truth)


find_fonts = cache(Fonts.find)
