"""Searching any frame in bounded memory.

A frame that is too costly is cut into two halves that overlap, and those again until each is cheap
enough. Lines are joined across the seams. Text that is too large for the overlap is found in a
reduced copy of the whole frame.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from gpudetect.backend.cpu.pyramid import on_host
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.cost import if_affordable
from gpudetect.pipeline.geometry import COS, HEIGHT, X, Y
from gpudetect.pipeline.merging import levels_of, merged, with_lines
from gpudetect.pipeline.seams import Seam, join_at_seam
from gpudetect.pipeline.text import Text

MARGIN = 128
"""How far each half reaches past the seam. Halves begin on multiples of it, so that the first
levels of their pyramids have the same pixels as the whole frame's."""
_SHORTEST_CUT = 4
"""In margins. A frame with no longer side than this is searched whole, whatever it costs."""
_REDUCTION = 4
_EVIDENCE_POWER = 1.5
"""A line's evidence grows with at most this power of its size."""


def in_bounded_memory(pipeline: Pipeline, ops: Primitives, frames: Sequence[Frame]) -> list[Text]:
    """The text of each frame. Those that are cheap enough are searched whole, and together."""
    if (found := _whole(pipeline, ops, frames)) is not None:
        return found
    if middle := len(frames) // 2:
        first = in_bounded_memory(pipeline, ops, frames[:middle])
        return first + in_bounded_memory(pipeline, ops, frames[middle:])
    frame = on_host(frames[0])
    # A line taller than the overlap may be an artefact of the cut, which would hide true ones.
    least, greatest = pipeline.heights or (0.0, math.inf)
    small = replace(pipeline, heights=(float(least), float(min(greatest, 2 * MARGIN))))
    texts = [_in_halves(small, ops, frame)]
    if min(frame.pixels.shape[:2]) > MARGIN:
        texts.append(_large_text(pipeline, ops, frame))
    return [merged(texts, pipeline.sure_above)]


def can_be_cut(frame: Frame) -> bool:
    """Whether halves of a frame would be much smaller than it."""
    return max(frame.pixels.shape[:2]) > _SHORTEST_CUT * MARGIN


def longer_axis(frame: Frame) -> tuple[int, int]:
    """`X` or `Y`, and the frame's length along it."""
    height, width = frame.pixels.shape[:2]
    return (X, width) if width > height else (Y, height)


def part_of(frame: Frame, axis: int, start: int, stop: int) -> Frame:
    """A view of some columns of a frame, if ``axis`` is `X`, or else of some rows."""
    pixels = frame.pixels
    return frame._replace(pixels=pixels[:, start:stop] if axis == X else pixels[start:stop])


def _whole(pipeline: Pipeline, ops: Primitives, frames: Sequence[Frame]) -> list[Text] | None:
    strict = len(frames) > 1 or can_be_cut(frames[0])
    return if_affordable(
        ops, lambda meter: replace(pipeline, meter=meter)(ops, frames), strict=strict
    )


def _in_halves(pipeline: Pipeline, ops: Primitives, frame: Frame) -> Text:
    axis, length = longer_axis(frame)
    seam = Seam(axis, round(length / 2 / MARGIN) * MARGIN, MARGIN)

    def text_between(start: int, stop: int) -> Text:
        half = part_of(frame, axis, start, stop)
        (text,) = _whole(pipeline, ops, [half]) or [_in_halves(pipeline, ops, half)]
        for records in levels_of(text):
            records["rect"][:, axis] += start
        text.tiles.place[:, axis] += start
        return text

    halves = text_between(0, seam.at + MARGIN), text_between(seam.at - MARGIN, length)
    return join_at_seam(*halves, seam)


def _large_text(pipeline: Pipeline, ops: Primitives, frame: Frame) -> Text:
    """The lines that a half may show only in part, or with too little round them."""
    import cv2  # It is slow to import, and few frames come here.

    height, width = (side // _REDUCTION for side in frame.pixels.shape[:2])
    blocks = frame.pixels[: height * _REDUCTION, : width * _REDUCTION]
    reduced = cv2.resize(blocks, (width, height), interpolation=cv2.INTER_AREA)
    if pipeline.heights:
        least, greatest = pipeline.heights
        pipeline = replace(pipeline, heights=(least / _REDUCTION, greatest / _REDUCTION))
    (text,) = in_bounded_memory(pipeline, ops, [frame._replace(pixels=reduced)])
    for records in levels_of(text):
        records["rect"][:, :COS] *= _REDUCTION
    text.tiles.place[:] *= _REDUCTION
    text.lines["evidence"] *= _REDUCTION**_EVIDENCE_POWER
    return with_lines(text, text.lines["rect"][:, HEIGHT] >= MARGIN / 2)
