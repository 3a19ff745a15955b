"""Decoding past damage, and knowing which frames it may have reached."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
from av.video.frame import PictureType

_MAX_REORDERING = 16
"""No codec shows more frames than this ahead of a frame that they are predicted from."""
_MAX_PENDING_KEY_FRAMES = 64


class MarkedFrame(NamedTuple):
    """A decoded frame, and whether its pixels may be wrong."""

    frame: av.VideoFrame
    damaged: bool


@dataclass
class _KeyPacket:
    pts: int | None
    mends: bool = True
    """False if damage was found while it was in the decoder: that may lie in it, or after it."""


class TolerantDecoder:
    """Skips what cannot be decoded, and marks the frames from there to the next clean key frame."""

    def __init__(self, context: av.VideoCodecContext) -> None:
        self.found_damage = False
        self._context = context
        self._damaged = self._started = False
        self._keys: deque[_KeyPacket] = deque(maxlen=_MAX_PENDING_KEY_FRAMES)

    def decode(self, packet: av.Packet | None, *, incomplete: bool = False) -> list[MarkedFrame]:
        """Return the frames that are ready after a packet, or with None all that remain.

        ``incomplete`` says that data may be missing from the packet.
        """
        if packet is not None and packet.is_keyframe:
            self._keys.append(_KeyPacket(packet.pts))
            self._started = True
        # A cut from a broadcast starts with frames that lack their key frame.
        self._damaged |= not self._started
        if incomplete:
            self.note_loss()
        try:
            frames = self._context.decode(packet)
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            self.note_loss()
            return []
        return [self._mark(frame) for frame in frames]

    def note_loss(self) -> None:
        """Record that data was lost after the packets so far."""
        self._damaged = True
        self.found_damage |= self._started
        for key in self._keys:
            key.mends = False

    def _mark(self, frame: av.VideoFrame) -> MarkedFrame:
        self._started = True
        if frame.key_frame and self._mends(frame):
            self._damaged = False
        self._damaged |= frame.is_corrupt
        self.found_damage |= self._damaged
        return MarkedFrame(frame, self._damaged)

    def _mends(self, key_frame: av.VideoFrame) -> bool:
        """Forget the key packets up to this frame's own, and return whether that one was clean."""
        if all(key.pts != key_frame.pts for key in self._keys):
            return True
        while (key := self._keys.popleft()).pts != key_frame.pts:
            pass
        return key.mends


def mark_b_frames(frames: Iterable[MarkedFrame]) -> Iterator[MarkedFrame]:
    """Also mark the B-frames that are shown before a corrupt frame, yet predicted from it."""
    held: deque[MarkedFrame] = deque()
    for marked in frames:
        if marked.frame.is_corrupt:
            held = deque(MarkedFrame(earlier.frame, True) for earlier in held)
        held.append(marked)
        while len(held) > (_MAX_REORDERING if marked.frame.pict_type == PictureType.B else 0):
            yield held.popleft()
    yield from held
