"""What an MP4 or MOV file's edit list cuts from a sound track.

FFmpeg marks whole packets before each kept part as ``is_discard``, and decoders leave those out.
But the last packet of each part runs on into sound that was cut.
"""

from __future__ import annotations

from itertools import pairwise

import av

_PRIMING_PACKETS = 2
"""An edit list may skip this many packets only to hide the delay of their encoder."""
_ROUNDING = 0.002
"""Seconds by which an edit list's coarse clock may miss the end of an uncut track."""


class SoundEdits:
    """The cuts in one audio stream. A stream of any other container has none.

    Attributes:
        skips: Whether sound is cut from the start or the middle.
    """

    def __init__(self, stream: av.AudioStream) -> None:
        self._tick = float(stream.time_base or 0)
        self._ends: dict[int, int] = {}
        self.skips = False
        if not stream.container.format.name.startswith("mov,"):
            return
        entries = list(stream.index_entries)
        kept = [(number, entry) for number, entry in enumerate(entries) if not entry.is_discard]
        for (number, entry), (next_number, following) in pairwise(kept):
            if next_number > number + 1 or following.pos < entry.pos:
                self._ends[entry.timestamp] = following.timestamp
        self.skips = bool(self._ends) or len(entries) - len(kept) > _PRIMING_PACKETS
        if kept and stream.duration and (self._ends or _end_is_cut(stream, self._tick)):
            self._ends[kept[-1][1].timestamp] = (stream.start_time or 0) + stream.duration

    def seconds_to_cut(self, packet: av.Packet) -> float | None:
        """Return the time from a packet's start to the cut that falls in it, if one does."""
        if packet.dts not in self._ends or packet.is_discard:
            return None
        return (self._ends[packet.dts] - packet.dts) * self._tick


def _end_is_cut(stream: av.AudioStream, tick: float) -> bool:
    if stream.codec_context.name.startswith("pcm_"):  # Its "frames" are single samples.
        stored = stream.frames / stream.codec_context.sample_rate
        return stored > (stream.duration or 0) * tick + _ROUNDING
    return stream.frames > len(stream.index_entries)
