"""The pictures that a model learns from, and the gathering of examples from them on every core."""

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
from gpudetect.training.augment import another_view, cut_at_text, worse_camera
from gpudetect.training.synthetic.fonts import Fonts
from gpudetect.training.synthetic.painting import paint, rendering
from gpudetect.training.truth import Truth

Item = TypeVar("Item")
Result = TypeVar("Result")
Examples = dict[str, np.ndarray]
Progress = Callable[[str, int, int], None]
"""Told what is being done, how much of it is finished, and how much there is."""

_CHUNK = 16
_SHARE_PAINTED = 0.7
_SHARE_CUT = 0.2
_SHARE_RENDERED = 0.08


class Picture(NamedTuple):
    """An image file, or its bytes, with its truth."""

    image: Path | bytes
    truth: Truth


def variations(
    photographs: Sequence[Picture], fonts: tuple[Path, ...], seed: int, progress: Progress
) -> list[Picture]:
    """A new view of each photograph, with synthetic text on some if there are fonts."""
    return list(_each(partial(_vary, fonts), photographs, seed, "varying photographs", progress))


def gather(
    task: str,
    examples_of: Callable[[np.random.Generator, Picture], Examples],
    pictures: Sequence[Picture],
    seed: int,
    progress: Progress,
) -> Examples:
    """The examples of every picture, end to end."""
    found = list(_each(examples_of, pictures, seed, task, progress))
    return {name: np.concatenate([part.pop(name) for part in found]) for name in list(found[0])}


def _each(
    work: Callable[[np.random.Generator, Item], Result],
    items: Sequence[Item],
    seed: int,
    task: str,
    progress: Progress,
) -> Iterator[Result]:
    """Each item has a generator of its own, so the results do not depend on the cores."""
    starts = range(0, len(items), _CHUNK)
    limit = Image.MAX_IMAGE_PIXELS
    jobs = (delayed(_chunk)(work, items[at : at + _CHUNK], seed, at, limit) for at in starts)
    parallel = Parallel(
        -1 if len(items) > 4 * _CHUNK else 1, return_as="generator", max_nbytes=None
    )
    for start, results in zip(starts, parallel(jobs), strict=True):
        progress(task, start + len(results), len(items))
        yield from results


def _chunk(
    work: Callable[[np.random.Generator, Item], Result],
    items: Sequence[Item],
    seed: int,
    start: int,
    limit: int | None,
) -> list[Result]:
    # A worker process does not inherit the caller's `Image.MAX_IMAGE_PIXELS`.
    with pillow_limit(limit):
        return [work(np.random.default_rng([seed, n]), item) for n, item in enumerate(items, start)]


def _vary(fonts: tuple[Path, ...], rng: np.random.Generator, photograph: Picture) -> Picture:
    if fonts and rng.random() < _SHARE_RENDERED:
        pixels, truth = rendering(rng, fonts_under(fonts))
        return Picture(cv2.imencode(".png", pixels)[1].tobytes(), truth)
    pixels = load_frame(photograph.image).pixels
    if pixels.ndim == 2:
        pixels = np.repeat(pixels[:, :, None], 3, axis=2)
    pixels, truth = another_view(rng, pixels, photograph.truth)
    if fonts and rng.random() < _SHARE_PAINTED:
        truth = paint(rng, pixels, truth, fonts_under(fonts), int(rng.integers(3, 11)))[0]
    if rng.random() < _SHARE_CUT:
        pixels, truth = cut_at_text(rng, pixels, truth)
    return Picture(worse_camera(rng, pixels), truth)


fonts_under = cache(Fonts.find)
