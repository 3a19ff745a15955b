"""The video formats that can be written, by their suffixes."""

from __future__ import annotations

from typing import NamedTuple


class ContainerFormat(NamedTuple):
    """A container's FFmpeg muxer, and the codecs to use in it."""

    muxer: str
    copied: tuple[str, ...]
    """The audio codecs that are copied into it without transcoding."""
    audio: str = "aac"
    """The encoder for any other audio."""
    video: str = "libx264"


_COMMON = "aac", "ac3", "eac3", "mp3"
_PCM = "pcm_s16le", "pcm_s24le", "pcm_u8"
_MP4 = ContainerFormat("mp4", (*_COMMON, "alac", "flac", "opus"))
_TRANSPORT = ContainerFormat("mpegts", (*_COMMON, "mp2"))

CONTAINER_FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": ContainerFormat("mov", (*_COMMON, *_PCM, "alac", "pcm_s16be", "pcm_s24be")),
    ".mkv": ContainerFormat(
        "matroska", (*_COMMON, *_PCM, "alac", "dts", "flac", "mp2", "opus", "vorbis")
    ),
    ".webm": ContainerFormat("webm", ("opus", "vorbis"), "libopus", "libvpx-vp9"),
    ".avi": ContainerFormat("avi", ("ac3", "mp2", "mp3", *_PCM), "libmp3lame"),
    ".ts": _TRANSPORT,
    ".mts": _TRANSPORT,
    ".m2ts": _TRANSPORT,
}
