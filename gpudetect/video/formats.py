"""The video files that can be written."""

from __future__ import annotations

from typing import NamedTuple


class Layout(NamedTuple):
    """A container, and the codecs that go in it."""

    muxer: str
    copied: tuple[str, ...]
    """Audio codecs that it takes as they are."""
    audio: str = "aac"
    """The encoder for any other audio."""
    video: str = "libx264"


_COMMON = "aac", "ac3", "eac3", "mp3"
_PCM = "pcm_s16le", "pcm_s24le", "pcm_u8"
_MP4 = Layout("mp4", (*_COMMON, "alac", "flac", "opus"))
_TRANSPORT = Layout("mpegts", (*_COMMON, "mp2"))

LAYOUTS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Layout("mov", (*_COMMON, *_PCM, "alac", "pcm_s16be", "pcm_s24be")),
    ".mkv": Layout("matroska", (*_COMMON, *_PCM, "alac", "dts", "flac", "mp2", "opus", "vorbis")),
    ".webm": Layout("webm", ("opus", "vorbis"), "libopus", "libvpx-vp9"),
    ".avi": Layout("avi", ("ac3", "mp2", "mp3", *_PCM), "libmp3lame"),
    ".ts": _TRANSPORT,
    ".mts": _TRANSPORT,
    ".m2ts": _TRANSPORT,
}
