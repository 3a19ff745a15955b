"""Redacting a video file. It works on the decoder's YUV planes, so colours are kept."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.video.reformatter import ColorRange

from gpudetect.io.errors import VideoError
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import Mask
from gpudetect.redaction.metadata import MAX_VALUE_LENGTH
from gpudetect.redaction.reading import BoxSource, with_boxes
from gpudetect.video.audio import AudioCopier
from gpudetect.video.containers import open_container, video_streams
from gpudetect.video.decoding import Recording
from gpudetect.video.encoding import VideoWriter, open_video, upright_copy
from gpudetect.video.pixels import DecodedFrame, frame_planes

if TYPE_CHECKING:
    from gpudetect.io.outputs import Outputs
    from gpudetect.redaction.account import FileAccount
    from gpudetect.redaction.settings import RedactionSettings, Style
    from gpudetect.video.pictures import Damage
    from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

Progress = Callable[[float], None]
"""Called after each frame, with the fraction of the work that is done."""

_CONTAINER_TAGS = "compatible_brands", "duration", "encoder", "major_brand", "minor_version"


def redact_video(
    origin: Input,
    path: Path,
    outputs: Outputs,
    source: BoxSource,
    settings: RedactionSettings,
    account: FileAccount,
    progress: Progress,
) -> Damage | None:
    """Write the redacted video to ``path``, and return any damage that it was read through.

    Raises `VideoError`, and then writes nothing.
    """
    if origin.location.exists() and not origin.location.is_file():
        raise VideoError("a video is read twice, so it must be a file and not a pipe")
    with ExitStack() as stack:
        ahead, recording = (
            Recording(stack.enter_context(open_container(origin)), origin) for _ in range(2)
        )
        if len(video_streams(recording.container)) > 1:
            log.warning("%s: of its video streams, only the largest is kept", origin.name)
        writer = stack.enter_context(open_video(path, outputs, settings.quality))
        if settings.keep_metadata:
            _copy_metadata(recording, writer)
        audio = AudioCopier(recording, writer)
        frames = with_boxes(source, ahead.pictures(), recording.pictures(audio.add))
        for picture, boxes in stack.enter_context(closing(frames)):
            assert isinstance(picture.pixels, DecodedFrame)
            assert picture.time is not None
            if picture.frame == 0 and picture.pixels.frame.side_data.get("SPHERICAL"):
                log.warning("%s: the tag that marks it as a 360° video is lost", origin.name)
            frame = upright_copy(picture.pixels)
            _cover(
                frame, account.masks(picture, (frame.width, frame.height), boxes), settings.style
            )
            writer.write(frame, picture.time, picture.pixels)
            progress(picture.share)
        audio.finish(recording)
    return recording.damage


def _cover(frame: av.VideoFrame, masks: list[Mask], style: Style) -> None:
    black = 0 if frame.color_range == ColorRange.JPEG else 16
    for plane, fill in zip(frame_planes(frame), (black, 128, 128), strict=True):
        cover(plane, masks, style, fill, plane.shape[1] / frame.width)


def _copy_metadata(recording: Recording, writer: VideoWriter) -> None:
    """Copy the container's short tags. Long ones in Ogg and Matroska can hold a cover picture."""
    for name, value in recording.container.metadata.items():
        if len(value) <= MAX_VALUE_LENGTH and name.lower() not in _CONTAINER_TAGS:
            writer.container.metadata[name] = value
    # Apple's tags, the position among them, are written only in the form that takes any name.
    if any(name.startswith("com.apple.") for name in writer.container.metadata):
        writer.container.container_options["movflags"] = "use_metadata_tags"
