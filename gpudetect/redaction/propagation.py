"""Deciding what to hide in each frame of a video, from what was found in the frames around it.

Boxes are carried along with the picture's motion, once forward in time and once backward. A
doubtful box is hidden only if other frames confirm it. One that is hidden stays so through the
frames that miss it, for longer the surer and the smaller it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpudetect.pipeline.geometry import HEIGHT, LENGTH, RECT_FIELD
from gpudetect.redaction.boxes import BOX, Size, enclosed, largest_by, overlaps, without_enclosed
from gpudetect.redaction.doubt import costs, least_scores
from gpudetect.redaction.motion import follow

MAX_HOLD = 1.0
"""The most seconds for which a box is hidden before it is first found, and after it is last."""
_MIN_HOLD, _MIN_FRAMES = 0.2, 2
_HOLD_PER_MARGIN = 0.2
"""Seconds, for each factor of e by which a box's evidence is more than it needs."""
_COST_IN_VIDEO = 3
"""A wrong mask costs this many times as much as in a still, since it is held and it moves."""
_COST_HELD_LONGEST = 5
"""A box that costs more than this to hide is held for a shorter time."""
_MEMORY = 0.35
"""The seconds over which a box's scores are averaged, with 0 for a frame that misses it."""
_LONE_WEIGHT = 0.15
_SURE = 0.95
"""One frame's score counts for `_LONE_WEIGHT` of itself, unless it is over this."""
_MOST_NEEDED = 0.5
"""The evidence at which a box is hidden however large it is."""
_GROWTH_IF_LOST = 0.3
"""Heights a second, on each side of a box whose motion cannot be seen."""
_MOST_FRAMES_HELD = 256

_CARRIED = np.dtype(
    [
        RECT_FIELD,
        *[(name, np.float32) for name in ("score", "evidence")],
        ("velocity", np.float32, (2,)),
        *[(name, np.float64) for name in ("seen", "until", "until_frame")],
        ("pinned", bool),
    ]
)
"""A box, when it was last ``seen``, and the time and the frame ``until`` which it is hidden."""


class Sighting(NamedTuple):
    """One frame, and the `BOX` records that were found in it."""

    time: float
    size: Size
    picture: np.ndarray
    """Its `motion.motion_picture`."""
    boxes: np.ndarray
    damaged: bool = False


def propagated(sightings: Iterable[Sighting], threshold: float) -> Iterator[np.ndarray]:
    """The `BOX` records to hide in each frame. It reads about two seconds ahead."""
    forward, held = _Sweep(threshold, 1, from_edge=True), []
    for sighting in sightings:
        held.append((sighting, forward.step(sighting)))
        times = [frame.time for frame, _ in held]
        ready = int(np.searchsorted(times[:-_MIN_FRAMES], sighting.time - MAX_HOLD))
        if len(held) >= _MOST_FRAMES_HELD:
            ready = max(ready, len(held) // 2)
        if 2 * ready >= len(held):
            yield from _both_ways(held, _Sweep(threshold, -1, from_edge=False))[:ready]
            del held[:ready]
    yield from _both_ways(held, _Sweep(threshold, -1, from_edge=True))


def _both_ways(held: list[tuple[Sighting, np.ndarray]], backward: _Sweep) -> list[np.ndarray]:
    both = [np.concatenate([boxes, backward.step(frame)]) for frame, boxes in reversed(held)]
    return list(map(without_enclosed, reversed(both)))


class _Sweep:
    """Carries boxes from frame to frame, in one ``direction`` of time: 1 or -1.

    ``from_edge`` says that it starts at an end of the video, where no earlier frame can object.
    """

    def __init__(self, threshold: float, direction: int, *, from_edge: bool) -> None:
        self._threshold, self._direction, self._from_edge = threshold, direction, from_edge
        self._boxes = np.zeros(0, _CARRIED)
        self._last: Sighting | None = None
        self._frame, self._now = 0, 0.0

    def step(self, frame: Sighting) -> np.ndarray:
        """Take the next frame, and return the `BOX` records to hide in it."""
        last = self._last or frame
        elapsed = max(abs(frame.time - last.time), 1e-3)
        self._frame, self._now, self._last = self._frame + 1, self._direction * frame.time, frame
        if frame.damaged or last.damaged:
            self._hold_through_damage(last, frame)
        boxes = self._boxes
        self._boxes = boxes[self._is_hidden(boxes) | (self._now - boxes["seen"] < 2 * _MEMORY)]
        if len(self._boxes):
            self._move(last, frame, elapsed)
        weight = max(-math.expm1(-elapsed / _MEMORY), self._from_edge / self._frame, frame.damaged)
        self._take_in(frame, weight)
        return self._boxes[self._is_hidden(self._boxes)][["rect", "score"]].astype(BOX)

    def _is_hidden(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes["until"] >= self._now) | (boxes["until_frame"] >= self._frame)

    def _hold_through_damage(self, last: Sighting, frame: Sighting) -> None:
        """A decoder fills what is lost with older pixels, so text may also show where it was."""
        boxes = self._boxes
        if not frame.damaged:
            self._boxes = boxes[~boxes["pinned"]]
            return
        hidden = np.isfinite(boxes["until"])
        boxes["until_frame"][hidden] = np.maximum(boxes["until_frame"][hidden], self._frame)
        if not last.damaged:
            pinned = boxes[hidden]
            pinned["pinned"] = True
            self._boxes = np.concatenate([boxes, pinned])

    def _move(self, last: Sighting, frame: Sighting, elapsed: float) -> None:
        boxes, rects = self._boxes, self._boxes["rect"]
        if last.size != frame.size:
            scale = np.divide(frame.size, last.size)
            rects[:, :2] *= scale
            rects[:, LENGTH : HEIGHT + 1] *= scale.max()
            return
        guess = boxes["velocity"] * min(elapsed, _MIN_HOLD)
        scale = np.divide(frame.picture.shape[::-1], frame.size)
        shift, zoom, followed = follow(last.picture, frame.picture, rects, guess, scale)
        followed, lost = followed & ~boxes["pinned"], ~followed & ~boxes["pinned"]
        boxes["velocity"][followed] = shift[followed] / elapsed
        rects[followed, :2] += shift[followed]
        rects[followed, LENGTH : HEIGHT + 1] *= zoom[followed, None]
        # What cannot be followed may have gone on as it was going, or have slowed down.
        rects[lost, :2] += guess[lost]
        if not frame.damaged:
            growth = 2 * _GROWTH_IF_LOST * min(elapsed, _MIN_HOLD) * rects[lost, HEIGHT, None]
            rects[lost, LENGTH : HEIGHT + 1] += growth

    def _take_in(self, frame: Sighting, weight: float) -> None:
        """Weigh a frame's boxes with the carried ones, and carry on one box for each text."""
        old, new = self._boxes, np.zeros(len(frame.boxes), _CARRIED)
        new["rect"], new["score"], new["seen"] = (
            frame.boxes["rect"],
            frame.boxes["score"],
            self._now,
        )
        i, j, old_inside, new_inside = overlaps(old["rect"], new["rect"])
        new["evidence"] = largest_by(j, old["evidence"][i] * new_inside, len(new))
        new["evidence"] += weight * (new["score"] - new["evidence"])
        support = largest_by(i, new["score"][j] * old_inside, len(old))
        old["evidence"] += weight * (support - old["evidence"])
        new["velocity"][j] = old["velocity"][i]
        self._set_holds(new, frame.size)

        # A carried box that still fits its text is kept in place of the new one, and so is steady.
        free = ~old["pinned"][i]
        redundant = free & enclosed(old["rect"][i], new["rect"][j])
        same = redundant & enclosed(new["rect"][j], old["rect"][i])
        for name in ("seen", "until", "until_frame", "evidence"):
            np.maximum.at(old[name], i[same], new[name][j[same]])
        old["score"][i[same]] = new["score"][j[same]]
        superseded = redundant & (new["until"][j] >= old["until"][i]) & ~np.isin(j, j[same])
        superseded &= ~np.isin(i, i[same])
        self._boxes = np.concatenate([np.delete(old, i[superseded]), np.delete(new, j[same])])

    def _set_holds(self, boxes: np.ndarray, size: Size) -> None:
        """Say until when each box that was just found is hidden, which may be never."""
        score, cost = boxes["score"], _COST_IN_VIDEO * costs(boxes["rect"], size)
        evidence = np.maximum(boxes["evidence"], np.where(score > _SURE, 1, _LONE_WEIGHT) * score)
        needed = least_scores(cost, self._threshold, _MOST_NEEDED)
        margin = np.log(np.maximum(evidence, 1e-6) / np.maximum(needed, 1e-6))
        longest = MAX_HOLD * np.sqrt(_COST_HELD_LONGEST / cost).clip(_MIN_HOLD, 1)
        hold = np.minimum(_MIN_HOLD + _HOLD_PER_MARGIN * margin, longest)
        boxes["until"] = np.where(margin >= 0, self._now + hold, -np.inf)
        boxes["until_frame"] = np.where(margin >= 0, self._frame + _MIN_FRAMES, -np.inf)
