"""How large a batch may be, which depends on how much memory has proved to be free."""

from __future__ import annotations

MAX_FRAMES = 32
"""In one batch, however small they are. Each may need a copy of its own to the device."""
_BATCHES_TO_RECOVER = 100


class BatchLimit:
    """The number of ``pixels`` at which a batch is full."""

    def __init__(self, pixels: int) -> None:
        self.pixels = self._most = pixels
        self._successes = 0

    def is_reached(self, frames: int, pixels: int) -> bool:
        """Whether a batch of this many frames, and pixels in all, is full."""
        return frames >= MAX_FRAMES or pixels >= self.pixels

    def ran_out_of_memory(self, pixels: int) -> None:
        """Fall to half of a batch that was too large."""
        self.pixels, self._successes = max(min(self.pixels, pixels // 2), 1), 0

    def succeeded(self) -> None:
        """Double now and then, since whatever took the memory may have gone."""
        self._successes += 1
        if self._successes % _BATCHES_TO_RECOVER == 0:
            self.pixels = min(2 * self.pixels, self._most)
