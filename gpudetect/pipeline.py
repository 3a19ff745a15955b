"""The stages in order: one batch from pixels to tables of lines, words and letters.

frames → pyramid → segment → label + measure → filter → describe → classify → group → validate
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from gpudetect import filters, geometry, ink, pose
from gpudetect.backend.protocol import Primitives
from gpudetect.classifiers import probability
from gpudetect.classify import classify, on_parts, side_by_side
from gpudetect.describe import describe
from gpudetect.describe.regions import Regions
from gpudetect.group import characters
from gpudetect.group.links import link
from gpudetect.group.overlaps import unrivalled
from gpudetect.group.rules import group_by_rules
from gpudetect.group.strips import Strips
from gpudetect.group.text import Text
from gpudetect.group.tighten import tighten, trimmed
from gpudetect.group.words import read
from gpudetect.model import Model
from gpudetect.planes import Frame
from gpudetect.relations import keep
from gpudetect.segment import Pyramid, locate, niblack, tmms
from gpudetect.settings import Layer, Rules, Tmms
from gpudetect.table import Array, Table
from gpudetect.validate import confidence, describe_lines

Observer = Callable[[str, Table, "Array | None"], None]
"""Told, as each stage ends, its name, its candidates and which of them stay (None for all)."""

_OF_LINES = "frame", "rect", "score"
_MAX_OVERLAP, _SURE = 0.4, 0.9
_ODDS_PER_MARGIN = 4.0
_REGIONS_AT_ONCE = 16_384


def _unobserved(_stage: str, _table: Table, _kept: Array | None) -> None:
    """Nobody is watching."""


def _nothing() -> dict[str, Table]:
    """The tables of a batch without text."""
    index, rect, count = np.zeros(0, np.int64), np.zeros((0, 6), np.float32), np.zeros(1, np.int32)
    blank = ink.Ink.empty()
    return {
        "lines": Table({"frame": index, "rect": rect, "score": rect[:, 0]}, count),
        "words": Table({"line": index, "rect": rect}, count),
        "letters": Table({"word": index, "rect": rect}, count),
        "ink": Table({"letter": index, "place": blank.place, "bits": blank.bits}, count),
    }


@dataclass(frozen=True)
class Pipeline:
    """A model, with what the user asks of it."""

    model: Model
    threshold: float = 0.0
    gamma: float | None = None
    heights: tuple[float, float] | None = None
    observe: Observer = _unobserved
    characters: bool = True
    """Whether single characters are wanted. If not, a word may stand as its own one letter."""

    def __call__(self, ops: Primitives, frames: Sequence[Frame]) -> dict[str, Table]:
        """Run every stage."""
        return self.finish(self.filter(self.segment(ops, frames)))

    def finish(self, regions: Regions) -> dict[str, Table]:
        """Run the stages after the filters."""
        accepted = self.cascade(regions)
        # Only the CPU has tables of no rows. Each stage has a fixed cost, which it is spared.
        if accepted.table.capacity == 0 and self.observe is _unobserved:
            return _nothing()
        text = self.validate(accepted, self.group(accepted))
        if text.lines.capacity == 0:
            return _nothing()
        settings, classifiers = self.model.settings.group, self.model.classifiers
        if isinstance(settings, Rules):
            lines, words, letters = text.lines.only(*_OF_LINES), text.words, text.regions
            tiles = ink.tiles(regions.of(letters))
        else:
            ops, parts = regions.ops, characters.parts_of(regions, text)
            words = tighten(ops, text.words, parts, classifiers["boxes"], settings.word_margin)
            lines = text.lines.only(*_OF_LINES, "bearing")
            lines = trimmed(ops, lines, words, settings.line_margin)
            if self.characters:
                owner, letters = characters.join(regions.of(parts), classifiers["parts"])
            else:
                owner, letters = parts["word"], words.assign(word=ops.xp.arange(words.capacity))
            tiles = ink.tiles(regions.of(parts))
            tiles = tiles.assign(letter=owner[tiles["letter"]])
        return {
            "lines": lines,
            "words": words.only("line", "rect"),
            "letters": letters.only("word", "rect"),
            "ink": tiles,
        }

    def segment(self, ops: Primitives, frames: Sequence[Frame]) -> Regions:
        """Every region of every plane, measured."""
        settings = self.model.settings.segment
        pyramid = Pyramid.build(ops, frames, settings)
        if isinstance(settings, Tmms):
            segmentation = tmms(pyramid, settings, self.gamma)
        else:
            segmentation = niblack(pyramid, settings)
        table = segmentation.regions
        table = table.assign(id=ops.xp.arange(table.capacity))
        self.observe("segmentation", table, None)
        return Regions(pyramid, segmentation, table)

    def filter(self, regions: Regions) -> Regions:
        """The regions that pass the geometric filters, located in their frames."""
        ops, settings = regions.ops, self.model.settings.filters
        wanted = filters.by_size(ops, regions.table, settings)
        if self.heights:
            wanted &= filters.by_text_height(regions.pyramid, regions.table, *self.heights)
        table = locate(regions.pyramid, self._keep(ops, "size", regions.table, wanted))
        if settings.max_crowd:
            table = self._keep(ops, "density", table, filters.by_density(ops, table, settings))
        if settings.isolation:
            table = self._keep(ops, "isolation", table, filters.by_isolation(ops, table, settings))
        return regions.of(table)

    def cascade(self, regions: Regions) -> Regions:
        """The regions that every layer accepts."""

        def accepted(table: Table) -> Table:
            return reduce(self.classify, self.model.settings.layers, regions.of(table)).table

        # An observer is told of each stage once, so it is shown all the regions together.
        rows = _REGIONS_AT_ONCE if self.observe is _unobserved else regions.table.capacity
        return regions.of(regions.ops.in_parts(accepted, regions.table, rows))

    def classify(self, regions: Regions, layer: Layer) -> Regions:
        """The regions that one layer accepts, with its ``score`` added to their ``scores``."""
        ops, table = regions.ops, regions.table
        classifiers, described = self.model.classifiers, describe(regions, layer.descriptors)
        score = classify(ops, layer, classifiers, described)
        earlier = [table["scores"]] if "scores" in table.columns else []
        table = table.without(*described).assign(
            score=score,
            scores=side_by_side(ops, [*earlier, score[:, None]]),
            **{name: x for name, x in described.items() if layer.pose or name in layer.carry},
        )
        table = self._keep(ops, layer.name, table, score > layer.threshold)
        if layer.pose:
            features = [table[name] for name in described]
            change = on_parts(ops, classifiers[f"{layer.name}.pose"], features)
            table = table.assign(pose=pose.changed(ops.xp, pose.of(ops.xp, table), change))
        return regions.of(table.without(*(set(described) - set(layer.carry))))

    def group(self, regions: Regions) -> Text:
        """Candidate lines, with their words and letters."""
        settings, classifiers = self.model.settings.group, self.model.classifiers
        if isinstance(settings, Rules):
            text = group_by_rules(regions, settings)
        else:
            chains = link(regions, settings, classifiers)
            self.observe("linking", chains, None)
            text = read(Strips(regions.pyramid, chains, settings.extension), settings, classifiers)
        self.observe("grouping", text.lines, None)
        return text

    def validate(self, regions: Regions, text: Text) -> Text:
        """The lines that look like text as a whole, each with a ``score`` and found once."""
        ops = regions.ops
        if descriptors := self.model.settings.validation:
            described = describe_lines(regions, text, descriptors)
            odds = self.model.classifiers["validation"](ops, described)
        else:
            odds = _ODDS_PER_MARGIN * confidence(regions, text)[:, 0]
        score = probability(ops, odds)
        wanted = score >= self.threshold
        if self.heights:
            height = text.lines["rect"][:, geometry.HEIGHT]
            wanted &= (height >= self.heights[0]) & (height <= self.heights[1])
        text = text._replace(lines=text.lines.assign(score=score))
        self.observe("validation", text.lines, wanted)

        rank = ops.xp.where(wanted, text.lines["evidence"] * score, -1)
        sure = None if isinstance(self.model.settings.group, Rules) else score > _SURE
        wanted = wanted & unrivalled(ops, text.lines, rank, _MAX_OVERLAP, "rival lines", sure)
        self.observe("overlaps", text.lines, wanted)
        return text.keep_lines(ops, wanted, "final")

    def _keep(self, ops: Primitives, stage: str, table: Table, wanted: Array) -> Table:
        kept = keep(ops, table, wanted, stage)
        self.observe(stage, table, wanted)
        return kept
