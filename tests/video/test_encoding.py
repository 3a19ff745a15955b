"""Interlaced video, encoded anew."""

from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from av.codec.context import Flags
from av.filter import Graph

from gpudetect.io.outputs import Outputs
from gpudetect.video.encoding import from_rgb, open_video, upright_copy, upright_rgb
from gpudetect.video.pixels import DecodedFrame, Orientation, frame_planes

UPRIGHT = Orientation()
TOP, BOTTOM = (90, 100, 165), (150, 160, 105)
"""The Y, U and V of each field."""
TOLERANCE = 12
"""For compression. Fields that are blended evenly are off by 30."""


def through(frame, name, arguments=None):
    """The frames that an FFmpeg filter makes of one."""
    graph = Graph()
    size = {"width": frame.width, "height": frame.height, "format": frame.format}
    source = graph.add_buffer(**size, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    graph.push(frame)
    graph.push(None)
    with suppress(av.EOFError):
        while True:
            yield graph.pull()


def striped(order, layout="yuv420p", size=(96, 64)):
    frame = av.VideoFrame(*size, layout)
    for plane, top, bottom in zip(frame_planes(frame), TOP, BOTTOM, strict=True):
        plane[::2], plane[1::2] = top, bottom
    frame.pts = 0
    return next(through(frame, "setfield", order))


def encode(frames, path, outputs=None, orientation=UPRIGHT, *, drawn=False):
    with open_video(path, outputs or Outputs(), 100) as writer:
        for number, frame in enumerate(frames):
            pixels = DecodedFrame(frame, orientation, 0.04, Fraction(25), None)
            copy = from_rgb(upright_rgb(pixels), pixels) if drawn else upright_copy(pixels)
            writer.write(copy, number / 25, pixels)
    return path


def decode(path):
    with av.open(path) as container:
        return list(container.decode(video=0)), container.streams.video[0].codec_context.field_order


def recode(source, path, outputs=None):
    return encode(decode(source)[0], path, outputs)


def assert_fields(frame, first, second):
    """In the order of time, as FFmpeg's own filter gives them, each field has its one colour."""
    assert frame.interlaced_frame
    for field, colour in zip(through(frame, "separatefields"), (first, second), strict=True):
        for plane, value in zip(frame_planes(field), colour, strict=True):
            np.testing.assert_allclose(plane, value, atol=TOLERANCE)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts", ".avi"])
@pytest.mark.parametrize(("order", "codes"), [("tff", (2, 4)), ("bff", (3, 5))])
def test_the_field_order_is_kept(tmp_path, suffix, order, codes):
    with av.open(tmp_path / "broadcast.ts", "w") as container:
        video = container.add_stream("mpeg2video", 25, {"qmax": "2"}, width=96, height=64)
        video.codec_context.flags |= Flags.interlaced_dct
        for number in range(8):
            (frame := striped(order)).pts = number
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
    frames, code = decode(recode(tmp_path / "broadcast.ts", tmp_path / f"out{suffix}"))
    assert len(frames) == 8
    assert code in codes
    for frame in frames:
        assert_fields(frame, *((TOP, BOTTOM) if order == "tff" else (BOTTOM, TOP)))


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize(
    ("layout", "size"),
    [
        ("yuv420p", (96, 64)),
        ("yuv422p", (96, 64)),
        ("yuv411p", (96, 64)),
        ("yuv422p", (96, 54)),  # Like NTSC's 486 rows, it is no multiple of four.
    ],
)
def test_fields_do_not_share_their_colours(tmp_path, layout, size, drawn):
    source = striped("bff", layout, size)
    source.colorspace = 1  # BT.709, in which drawn video is written.
    (frame,), _ = decode(encode([source], tmp_path / "out.mp4", drawn=drawn))
    assert (frame.width, frame.height, frame.colorspace) == (*size, 1)
    assert_fields(frame, BOTTOM, TOP)


def test_a_frame_of_another_size_is_scaled_field_by_field(tmp_path):
    frames = [striped("tff"), striped("tff", size=(128, 112))]
    for frame in decode(encode(frames, tmp_path / "out.mp4"))[0]:
        assert_fields(frame, TOP, BOTTOM)


def test_upside_down_the_earlier_field_is_still_shown_first(tmp_path):
    path = encode([striped("tff")], tmp_path / "out.mp4", orientation=Orientation(False, -1, -1))
    assert_fields(decode(path)[0][0], TOP, BOTTOM)


def test_after_a_quarter_turn_the_fields_are_columns_with_their_own_colours(tmp_path):
    path = encode([striped("tff")], tmp_path / "out.mp4", orientation=Orientation(True, -1, 1))
    (frame,), _ = decode(path)
    assert not frame.interlaced_frame
    for plane, top, bottom in zip(frame_planes(frame), TOP, BOTTOM, strict=True):
        np.testing.assert_allclose(plane[:, ::2], top, atol=TOLERANCE)
        np.testing.assert_allclose(plane[:, 1::2], bottom, atol=TOLERANCE)


def test_progressive_video_stays_so(tmp_path):
    (frame,), code = decode(encode([striped("prog")], tmp_path / "out.mp4"))
    assert (frame.interlaced_frame, code) == (False, 1)
