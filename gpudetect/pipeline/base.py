"""What every pipeline does: segment, filter, and at the end choose among the candidate lines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.model import Model
from gpudetect.pipeline import cost, filters
from gpudetect.pipeline.geometry import HEIGHT
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.segment import segment
from gpudetect.pipeline.suppression import suppress_overlaps
from gpudetect.pipeline.text import Text


class Observer(Protocol):
    """Is told what each stage was given and what it kept, perhaps in several parts."""

    def regions(self, stage: str, given: np.ndarray, kept: np.ndarray) -> None:
        """The ids of regions."""

    def lines(self, stage: str, given: np.ndarray, kept: np.ndarray | None = None) -> None:
        """Records with a ``rect``, and which of them stay. None is all."""


@dataclass(frozen=True)
class Pipeline(ABC):
    """A model, with what the user asks of it.

    Attributes:
        threshold: The least score of a line.
        gamma: The camera's gamma, if known.
        heights: The least and greatest height of a line, in pixels.
        characters: Whether single characters are wanted.
        meter: Is told what each stage will cost, and may end the search.
    """

    line_stages: ClassVar[tuple[str, ...]] = "grouping", "validation", "overlaps"
    sure_above: ClassVar[float] = np.inf
    """The score over which a line is harder to suppress."""

    model: Model
    threshold: float = 0.0
    gamma: float | None = None
    heights: tuple[float, float] | None = None
    characters: bool = True
    observer: Observer | None = None
    meter: cost.Meter | None = None

    @abstractmethod
    def __call__(self, ops: Primitives, frames: Sequence[Frame]) -> list[Text]:
        """The text of each frame, which does not depend on the other frames."""

    @abstractmethod
    def find_text(self, regions: Regions) -> list[Text]:
        """Run the stages after `segment`."""

    @property
    def region_stages(self) -> list[str]:
        """The names of the stages that drop regions, in order."""
        settings = self.model.settings
        optional = {"density": settings.filters.max_crowd, "isolation": settings.filters.isolation}
        return [
            "size",
            *(n for n, used in optional.items() if used),
            *(s.name for s in settings.layers),
        ]

    def segment(self, ops: Primitives, frames: Sequence[Frame]) -> Regions:
        """Every region of every plane. Their table can be read after the next wait."""
        return segment(ops, frames, self.model.settings.segment, self.gamma, self.meter)

    def filter(self, regions: Regions) -> np.ndarray:
        """The ids of the regions that pass the geometric filters."""
        settings = self.model.settings.filters
        ids = filters.by_size(regions, settings, self.heights)
        if self.observer:
            self.observer.regions("size", np.arange(len(regions.table)), ids)
        if self.meter:
            in_pairs = bool(settings.max_crowd or settings.isolation)
            each = cost.BYTES_TO_CLASSIFY + in_pairs * cost.BYTES_TO_FIND_NEIGHBOURS
            self.meter.survivors(ids, each)
        if settings.max_crowd:
            ids = self.observed("density", ids, filters.by_density(regions, ids, settings))
        if settings.isolation:
            ids = self.observed("isolation", ids, filters.by_isolation(regions, ids, settings))
        return ids

    def select(self, lines: np.ndarray) -> np.ndarray:
        """Which of a frame's scored lines are wanted, and are not another one found again."""
        kept = lines["score"] >= self.threshold
        if self.heights:
            height = lines["rect"][:, HEIGHT]
            kept &= (height >= self.heights[0]) & (height <= self.heights[1])
        wanted = lines.compress(kept)
        distinct = suppress_overlaps(wanted, self.sure_above)
        if self.observer:
            self.observer.lines("grouping", lines)
            self.observer.lines("validation", lines, kept.copy())
            self.observer.lines("overlaps", wanted, distinct)
        kept[kept.nonzero()] = distinct
        return kept

    def observed(self, stage: str, given: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The ids that a stage kept, of which any observer is told, and at last the meter."""
        if self.meter and stage == self.region_stages[-1]:
            self.meter.survivors(kept, cost.BYTES_TO_GROUP)
        if self.observer:
            self.observer.regions(stage, given, kept)
        return kept
