"""A second exposure for frames that are dim, hazy or in deep shade.

Segmentation's contrast thresholds are set for well-lit pictures. A frame in poor light is searched
as it is, and again with its narrow range of grey levels stretched. A well-lit one costs no more.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import Exposure, Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.merging import merged
from gpudetect.pipeline.splitting import in_bounded_memory
from gpudetect.pipeline.text import Text

_SAMPLES = 4096
_OUTLIERS = 0.002
"""The share of the samples, at each end of the range, that may be lamps or specks."""
_WIDEST_FLAT_RANGE = 72
_STRETCHED_RANGE = 220
_MAX_GAIN = 16
_SHADE, _BLOCK, _LEAST_DETAIL = 44, 8, 6
"""A square block of samples is in shade if none is over this level, and they show some detail."""
_LEAST_SHADE = 0.12
"""Shade is exposed again if it has this share of the samples."""
_SHADE_PERCENTILE, _LIFTED_TO = 0.9, 160
_MAX_GAIN_IN_SHADE = 8
_LEAST_RANGE = 3
"""Fewer grey levels than this are a blank."""
_TRUST = 0.7
"""Stretching amplifies noise too, so a line found twice goes to the first exposure if close."""


def in_any_light(pipeline: Pipeline, ops: Primitives, frames: Sequence[Frame]) -> list[Text]:
    """The text of each frame, from its own exposure and, if it is poorly lit, from a second."""
    exposures = second_exposures(ops, frames)
    again = [f._replace(exposure=e) for f, e in zip(frames, exposures, strict=True) if e]
    found = in_bounded_memory(pipeline, ops, [*frames, *again])
    relit = iter(found[len(frames) :])
    for number, exposure in enumerate(exposures):
        if exposure:
            text = next(relit)
            text.lines["evidence"] *= _TRUST
            found[number] = merged([found[number], text], pipeline.sure_above)
    return found[: len(frames)]


def second_exposures(ops: Primitives, frames: Sequence[Frame]) -> list[Exposure | None]:
    """What would show each frame better, if anything, judged from a sparse grid of its pixels."""
    # An odd step does not fall in with the period of a dither or of a codec's blocks.
    samples = ops.subsample(frames, [math.isqrt(frame.area // _SAMPLES) | 1 for frame in frames])
    ops.wait()
    return list(map(_exposure_for, samples))


def _exposure_for(samples: np.ndarray) -> Exposure | None:
    low, high, shade, shade_high = _survey(samples.reshape(*samples.shape[:2], -1))
    if _LEAST_RANGE <= high - low <= _WIDEST_FLAT_RANGE:
        gain = min(_STRETCHED_RANGE // (high - low), _MAX_GAIN)
        return Exposure((low + high - 256 // gain) // 2, gain, colour=True)
    if shade >= _LEAST_SHADE and shade_high - low >= _LEAST_RANGE:
        gain = min(_LIFTED_TO // (shade_high - low), _MAX_GAIN_IN_SHADE)
        return Exposure(low, gain, colour=False)
    return None


@compiled
def _survey(samples: np.ndarray) -> tuple[int, int, float, int]:
    """The range of the grey levels, the share of them that is in shade, and the top of that."""
    rows, columns, last = samples.shape[0], samples.shape[1], samples.shape[2] - 1
    counts, block = np.empty((2, 256), np.int64), np.empty(_BLOCK * _BLOCK, np.int64)
    for level in range(256):
        counts[0, level], counts[1, level] = 0, 0
    shaded = 0
    for top in range(0, rows, _BLOCK):
        for left in range(0, columns, _BLOCK):
            size, low, high = 0, 255, 0
            for y in range(top, min(top + _BLOCK, rows)):
                for x in range(left, min(left + _BLOCK, columns)):
                    # These weights serve RGB and BGR alike.
                    grey = (
                        samples[y, x, 0] + 2 * samples[y, x, last // 2] + samples[y, x, last] >> 2
                    )
                    block[size], size, low, high = grey, size + 1, min(low, grey), max(high, grey)
            in_shade = low + _LEAST_DETAIL <= high <= _SHADE
            shaded += size * in_shade
            for index in range(size):
                counts[0, block[index]] += 1
                counts[1, block[index]] += in_shade
    total = rows * columns
    low, high = _level(counts[0], _OUTLIERS * total), _level(counts[0], (1 - _OUTLIERS) * total)
    return low, high, shaded / total, _level(counts[1], _SHADE_PERCENTILE * shaded)


@jitable
def _level(counts: np.ndarray, rank: float) -> int:
    """The grey level of the sample that has this rank in a histogram."""
    level, seen = 0, counts[0]
    while seen < rank:
        level += 1
        seen += counts[level]
    return level
