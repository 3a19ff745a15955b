"""Noticing that a source which was taken for live is a file, because it starts again."""

from __future__ import annotations

import zlib
from array import array

import av

_MAX_PACKETS = 2**20
"""A connection that gives more, ten hours of video, is not remembered any further."""


class ReplayFilter:
    """Compares the packets of each connection with those that earlier ones gave."""

    def __init__(self) -> None:
        self._checksums, self._count, self._repeating = array("L"), 0, False

    def restart(self) -> None:
        """Begin a new connection."""
        self._count, self._repeating = 0, bool(self._checksums)

    def is_repeat(self, packet: av.Packet) -> bool:
        """Take the next packet, and return whether the connection has so far given nothing new."""
        number, checksum = self._count, zlib.crc32(packet)
        self._count += 1
        self._repeating &= number < len(self._checksums) and self._checksums[number] == checksum
        if not self._repeating and number < _MAX_PACKETS:
            del self._checksums[number:]
            self._checksums.append(checksum)
        return self._repeating

    def repeated_all(self) -> bool:
        """Return whether the connection has given exactly the packets of the one before."""
        return self._repeating and self._count == len(self._checksums)
