"""Interlaced frames, whose even and odd rows are two pictures (fields) taken at different times.

PyAV cannot read or set a frame's field order, and its `reformat` blends the fields.
FFmpeg's filters do all three.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Literal

import av
from av.filter import Graph

from gpudetect.video.pixels import DecodedFrame

FieldOrder = Literal["tff", "bff"]
"""Top field first, or bottom field first."""


def upright_field_order(pixels: DecodedFrame) -> FieldOrder | None:
    """Return the field order of the upright frame, or None if its rows are not fields.

    They are not in a progressive frame, nor after a quarter turn, which makes the fields columns.
    """
    frame, orientation = pixels.frame, pixels.orientation
    if not frame.interlaced_frame or orientation.transposed:
        return None
    try:
        _filtered(frame, ("select", "eq(interlace_type,TOPFIRST)"))
        top_first = True
    except av.BlockingIOError:  # The filter let no frame through.
        top_first = False
    swapped = orientation.down < 0 and frame.height % 2 == 0
    return "tff" if top_first != swapped else "bff"


def with_field_order(frame: av.VideoFrame, order: FieldOrder) -> av.VideoFrame:
    """Return a frame of the same pixels that is flagged as interlaced."""
    return _filtered(frame, ("setfield", order))


def convert_fields(
    frame: av.VideoFrame, pixel_format: str, size: tuple[int, int] | None = None, **options: str
) -> av.VideoFrame:
    """Convert and scale each field alone. ``options`` are those of FFmpeg's ``scale`` filter."""
    width, height = size or (frame.width, frame.height)
    settings = {"w": width, "h": height, "interl": 1, **options}
    scale = ":".join(f"{name}={value}" for name, value in settings.items())
    steps = ("scale", scale), ("format", pixel_format)
    if "out_color_matrix" in options or av.VideoFormat(pixel_format).is_rgb:
        return _filtered(frame, *steps)
    # From YUV to YUV the matrix is not used, and the filter would refuse a rare one.
    result = _filtered(frame, ("setparams", "colorspace=unknown"), *steps)
    result.colorspace = frame.colorspace
    return result


def _filtered(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.VideoFrame:
    graph = Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base=str(frame.time_base or Fraction(1)),
    )
    nodes = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(source, *nodes, sink := graph.add("buffersink")).configure()
    source.push(frame)
    result = sink.pull()
    assert isinstance(result, av.VideoFrame)
    return result
