"""The stages of the two papers in order: describe, classify, group by rules, and validate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from gpudetect.backend.arrays import Array
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.model.settings import Layer, RuleGrouping
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.classify import decide, probability
from gpudetect.pipeline.papers.descriptors import describe
from gpudetect.pipeline.papers.lines import describe_lines
from gpudetect.pipeline.papers.rules import Groups, group_by_rules, mean_by
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.text import Text, children_of
from gpudetect.pipeline.validate import line_scores

_LOGIT_PER_MARGIN = 4.0
_BYTES_A_DESCRIPTOR = 400
"""Roughly, for one region. A layer of many descriptors is run on fewer regions at a time."""
_BYTES_IF_FUSED_LATE = 4000


@dataclass(frozen=True)
class PaperPipeline(Pipeline):
    """Each region is judged as a letter, and the letters are grouped into lines."""

    def __call__(self, ops: Primitives, frames: Sequence[Frame]) -> list[Text]:
        """See `Pipeline`.

        How cuBLAS and CuPy round a row depends on how many there are, so frames are run apart.
        """
        return [text for frame in frames for text in self.find_text(self.segment(ops, [frame]))]

    def find_text(self, regions: Regions) -> list[Text]:
        """See `Pipeline.find_text`. The regions are those of one frame."""
        regions.ops.wait()
        groups = self.group(regions, *self.cascade(regions, self.filter(regions)))
        if len(groups.lines) == 0:
            return [Text.empty()]
        groups.lines["score"] = self._scores(regions, groups)
        kept = self.select(groups.lines)
        words, kept_words = children_of(groups.words, kept)
        letters, kept_letters = children_of(groups.letters, kept_words)
        tiles = Shapes(regions, groups.ids[kept_letters]).tiles
        return [Text(groups.lines.compress(kept), words, letters, tiles)]

    def cascade(self, regions: Regions, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids that every layer accepts, and the last layer's decision values for them."""
        scores = np.zeros(len(ids), np.float32)
        for layer in self.model.settings.layers:
            if len(ids):
                scores = self.scores(regions, ids, layer)
                passed = scores > layer.threshold
                ids, scores = self.observed(layer.name, ids, ids[passed]), scores[passed]
        return ids, scores

    def scores(self, regions: Regions, ids: np.ndarray, layer: Layer) -> np.ndarray:
        """One layer's decision values for some regions."""

        def of_block(block: slice) -> np.ndarray:
            return self.classify(
                regions.ops, layer, describe(Shapes(regions, ids[block]), layer.descriptors)
            )

        size = (
            _BYTES_A_DESCRIPTOR * len(layer.descriptors) + _BYTES_IF_FUSED_LATE * layer.late_fusion
        )
        return np.concatenate(regions.ops.in_blocks(of_block, np.full(len(ids), size)))

    def classify(self, ops: Primitives, layer: Layer, described: dict[str, Array]) -> np.ndarray:
        """Decision values from descriptors, by early or late fusion (Fabrizio, fig. 12)."""
        classifiers = self.model.classifiers
        if layer.late_fusion:
            apart = [decide(ops, classifiers[f"{layer.name}.{n}"], x) for n, x in described.items()]
            features = ops.upload(np.column_stack(apart))
        else:
            features = ops.xp.concatenate(list(described.values()), axis=1)
        return decide(ops, classifiers[layer.name], features)

    def group(self, regions: Regions, ids: np.ndarray, scores: np.ndarray) -> Groups:
        """Candidate lines, with their words and letters."""
        rules = cast("RuleGrouping", self.model.settings.group)
        return group_by_rules(Shapes(regions, ids), scores, rules)

    def _scores(self, regions: Regions, groups: Groups) -> np.ndarray:
        if descriptors := self.model.settings.validation:
            return line_scores(self.model, describe_lines(regions, groups, descriptors))
        return probability(
            _LOGIT_PER_MARGIN * mean_by(groups.scores, groups.line, len(groups.lines))
        )
