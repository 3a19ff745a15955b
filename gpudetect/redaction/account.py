"""An account of what was hidden: the boxes, and the share of the picture that they took."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpudetect.detections import Detections
from gpudetect.redaction.boxes import Size, quads_of
from gpudetect.redaction.covering import covered_share
from gpudetect.redaction.masks import Mask, masks_from_rects
from gpudetect.video.pictures import Picture
from gpudetect.writers.records import jsonl
from gpudetect.writers.results import Result

_ALWAYS_LARGE, _NEVER_LARGE, _TIMES_THE_MEDIAN = 0.5, 0.1, 3
"""Between the first two, a masked share is unusually large at this many times the median."""
_MOST_NAMED = 5
_LONGEST_BREAK = 1.0
"""Heavily masked frames that are no more seconds apart are named as one span."""


@dataclass
class FileAccount:
    """Turns one file's boxes into masks, and keeps count of them.

    ``write`` is given a JSON line for each picture, if the boxes are to be saved.
    """

    name: str
    padding: float
    write: Callable[[str], object] | None = None
    shares: array[float] = field(default_factory=lambda: array("f"))
    times: array[float] = field(default_factory=lambda: array("f"))
    """Those of a video's frames. Stills have none."""

    def masks(self, picture: Picture, size: Size, boxes: np.ndarray) -> list[Mask]:
        """The masks for a picture's `BOX` records."""
        masks = masks_from_rects(boxes["rect"], self.padding)
        self.shares.append(covered_share(masks, size))
        if picture.time is not None:
            self.times.append(picture.time)
        if self.write:
            ids, moment = np.arange(len(boxes)), {"frame": picture.frame, "time": picture.time}
            found = Detections(quads_of(boxes), boxes["score"], ids, ids * 0 - 1, *size, **moment)  # type: ignore[arg-type]
            self.write("".join(jsonl([Result(self.name, Path(), found, picture.page)])))
        return masks


class Summary:
    """The masked shares of a whole run."""

    def __init__(self) -> None:
        self._stills: list[tuple[float, str]] = []
        self._videos: list[str] = []

    def add(self, account: FileAccount) -> None:
        """Count a file that is done."""
        if account.times:
            self._videos.append(_of_video(account))
            return
        for page, share in enumerate(account.shares, 1):
            several = len(account.shares) > 1
            self._stills.append((share, f"{account.name} page {page}" if several else account.name))

    def lines(self) -> Iterator[str]:
        """A line for each video, and one for all the stills."""
        yield from self._videos
        shares = np.array([share for share, _ in self._stills])
        if len(shares) == 1:
            yield f"{self._stills[0][1]}: masked {shares[0]:.1%}"
        elif len(shares):
            large = sorted(self._stills, reverse=True)[: _is_large(shares).sum()]
            places = _listed([f"{name} ({share:.0%})" for share, name in large])
            yield f"masked {shares.mean():.1%} of {len(shares)} images on average{places}"


def _of_video(account: FileAccount) -> str:
    shares, times = np.array(account.shares), np.array(account.times)
    frames = np.flatnonzero(_is_large(shares))
    spans = np.split(frames, np.flatnonzero(np.diff(times[frames]) > _LONGEST_BREAK) + 1)
    spans = sorted(filter(len, spans), key=lambda span: -shares[span].max())
    places = [f"{times[s[0]]:.1f} to {times[s[-1]]:.1f} s ({shares[s].max():.0%})" for s in spans]
    amounts = f"{shares.mean():.1%} on average and {shares.max():.1%} at most"
    return f"{account.name}: masked {amounts}{_listed(places)}"


def _is_large(shares: np.ndarray) -> np.ndarray:
    return shares > np.clip(_TIMES_THE_MEDIAN * np.median(shares), _NEVER_LARGE, _ALWAYS_LARGE)


def _listed(places: list[str]) -> str:
    more = f" and {len(places) - _MOST_NAMED} more" if len(places) > _MOST_NAMED else ""
    return f"; unusually much in {', '.join(places[:_MOST_NAMED])}{more}" if places else ""
