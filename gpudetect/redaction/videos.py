"""Redacting a video file, in two passes: one finds and tracks the text, and one hides it.

The second works on the decoder's YUV planes, so what is not hidden keeps its colours.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.video.reformatter import ColorRange

from gpudetect.io.errors import VideoError
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import Mask
from gpudetect.redaction.metadata import MAX_VALUE_LENGTH
from gpudetect.redaction.propagation import MaskPropagator
from gpudetect.video.audio import AudioCopier
from gpudetect.video.containers import open_container, video_streams
from gpudetect.video.decoding import Recording
from gpudetect.video.encoding import VideoWriter, open_video, upright_copy
from gpudetect.video.pixels import DecodedFrame, frame_planes
from gpudetect.video.stream import Seen, Stream

if TYPE_CHECKING:
    from gpudetect.detections import Detections
    from gpudetect.detector import Detector
    from gpudetect.io.outputs import Outputs
    from gpudetect.redaction.settings import RedactionSettings, Style
    from gpudetect.video.sources import Input

log = logging.getLogger("gpudetect")

Progress = Callable[[float], None]
"""Called after each frame of either pass, with the fraction of the work that is done."""

_DETECTION_SHARE = 0.7
_CONTAINER_TAGS = "compatible_brands", "duration", "encoder", "major_brand", "minor_version"


def redact_video(
    origin: Input,
    path: Path,
    outputs: Outputs,
    detector: Detector,
    settings: RedactionSettings,
    progress: Progress,
) -> None:
    """Write the redacted video to ``path``. Raises `VideoError`, and then writes nothing."""
    if origin.location.exists() and not origin.location.is_file():
        raise VideoError("a video is read twice, so it must be a file and not a pipe")
    propagator = MaskPropagator(_detect_and_track(origin, detector, progress), settings.padding)
    with open_container(origin) as container:
        recording = Recording(container, origin)
        if len(video_streams(container)) > 1:
            log.warning("%s: of its video streams, only the largest is kept", origin.name)
        with open_video(path, outputs, settings.quality) as writer:
            if settings.keep_metadata:
                _copy_metadata(recording, writer)
            audio = AudioCopier(recording, writer)
            for picture in recording.pictures(audio.add):
                assert isinstance(picture.pixels, DecodedFrame)
                assert picture.time is not None
                if picture.frame == 0 and picture.pixels.frame.side_data.get("SPHERICAL"):
                    log.warning("%s: the tag that marks it as a 360° video is lost", origin.name)
                frame = upright_copy(picture.pixels)
                _cover(
                    frame,
                    propagator.masks(picture.time, (frame.width, frame.height)),
                    settings.style,
                )
                writer.write(frame, picture.time, picture.pixels)
                progress(_DETECTION_SHARE + (1 - _DETECTION_SHARE) * picture.share)
            audio.finish(recording)
            if recording.timeline.count != propagator.frames:
                raise VideoError("changed while it was being read")


def _detect_and_track(
    origin: Input, detector: Detector, progress: Progress
) -> Iterator[tuple[float, Detections]]:
    with closing(Stream(detector, [origin]).events()) as events:
        for event in events:
            if isinstance(event, Seen):
                assert event.picture.time is not None
                progress(_DETECTION_SHARE * event.picture.share)
                yield event.picture.time, event.found
            elif event.error:
                raise event.error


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
