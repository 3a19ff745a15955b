"""The stages of ``scene`` in order.

Calls to the backend serve the whole batch. The logic between them runs a frame at a time, on as
many threads as there are frames and idle cores.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import Primitives
from gpudetect.backend.threads import share
from gpudetect.model.settings import Layer, LearnedGrouping
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.describe.outlines import mask_tiles
from gpudetect.pipeline.masks import MaskTiles
from gpudetect.pipeline.records import join_records, split_like
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.scene.cascade import Candidates, run_layer
from gpudetect.pipeline.scene.chain_features import chain_features, letter_descriptors
from gpudetect.pipeline.scene.chains import members_of
from gpudetect.pipeline.scene.characters import find_joints, join_parts, joint_descriptors
from gpudetect.pipeline.scene.linking import link
from gpudetect.pipeline.scene.parts import find_parts, regions_near_words
from gpudetect.pipeline.scene.strips import text_columns
from gpudetect.pipeline.scene.tighten import tighten, trim_lines
from gpudetect.pipeline.scene.words import decode_strips
from gpudetect.pipeline.text import Text, children_of
from gpudetect.pipeline.validate import line_scores

_BYTES_A_CANDIDATE = 1600
_BYTES_A_JOINT = 1300
"""Of descriptors, on average."""


class Linked(NamedTuple):
    """One frame's chains, and the regions that are in them."""

    chains: np.ndarray
    ids: np.ndarray
    members: np.ndarray
    logits: np.ndarray
    """(N, layers) from the cascade."""
    chain: np.ndarray
    """The row of each region's chain."""


class Lines(NamedTuple):
    """One frame's lines and their words."""

    lines: np.ndarray
    words: np.ndarray


class Parts(NamedTuple):
    """The parts of one frame's words, and their masks."""

    parts: np.ndarray
    tiles: MaskTiles


@dataclass(frozen=True)
class ScenePipeline(Pipeline):
    """Regions only propose where text may be. Words are then found from the grey levels."""

    line_stages = "linking", *Pipeline.line_stages
    sure_above = 0.9

    @property
    def grouping(self) -> LearnedGrouping:
        """The settings of linking and decoding."""
        return cast("LearnedGrouping", self.model.settings.group)

    def __call__(self, ops: Primitives, frames: Sequence[Frame]) -> list[Text]:
        """See `Pipeline`."""
        return self.find_text(self.segment(ops, frames))

    def find_text(self, regions: Regions) -> list[Text]:
        """See `Pipeline.find_text`."""
        filtered, candidates = self.cascade(regions)
        if len(candidates.ids) == 0:
            return [Text.empty() for _ in regions.by_frame(candidates.ids)]
        found = share(self.validate, self.decode(regions, self.link(regions, candidates)))
        if not any(len(own.lines) for own in found):
            return [Text.empty() for _ in found]
        parts = self.parts(regions, filtered, found)
        characters = self.characters_of(regions, found, parts) if self.characters else None

        def finish(frame: int) -> Text:
            (lines, words), own = found[frame], parts[frame]
            words = tighten(
                words, own.parts, self.model.network("boxes"), self.grouping.word_margin
            )
            trim_lines(lines, words, float(self.grouping.line_margin))
            joined, owner = characters[frame] if characters else (None, own.parts["word"])
            return Text(lines, words, joined, own.tiles.owned_by(owner))

        return share(finish, range(len(found)))

    def cascade(self, regions: Regions) -> tuple[np.ndarray, Candidates]:
        """The ids that pass the filters, and those that every layer then accepts."""
        ops, (gate, *layers) = regions.ops, self.model.settings.layers
        network, shapes = self.model.network(gate.name), regions.segmentation.shapes
        filtered, (logits,) = ops.where_selected(
            lambda: self.filter(regions), lambda ids: [ops.predict(network, [shapes(ids)])]
        )
        passed = (logits[:, 0] > gate.threshold).nonzero()[0]
        ids, logits = self.observed(gate.name, filtered, filtered[passed]), logits.take(passed, 0)

        def accepted(block: slice) -> Candidates:
            candidates = Candidates.of(regions, ids[block], logits[block])
            for layer in layers:
                candidates = self._run_layer(regions, candidates, layer)
            return candidates._replace(carried={})

        blocks = ops.in_blocks(accepted, np.full(len(ids), _BYTES_A_CANDIDATE))
        return filtered, Candidates.joined(blocks)

    def link(self, regions: Regions, candidates: Candidates) -> list[Linked]:
        """Each frame's chains."""

        def of_frame(own: slice) -> Linked:
            ids, logits = candidates.ids[own], candidates.scores[own]
            members = members_of(regions, ids, candidates.poses[own], logits)
            chains, chain = link(members, self.grouping, self.model.network("links"))
            if self.observer:
                self.observer.lines("linking", chains)
            rows = (chain >= 0).nonzero()[0]
            return Linked(chains, ids[rows], members.take(rows), logits.take(rows, 0), chain[rows])

        return share(of_frame, regions.by_frame(candidates.ids))

    def decode(self, regions: Regions, linked: list[Linked]) -> list[tuple[Lines, np.ndarray]]:
        """Each frame's candidate lines, and their (N, D) descriptors for validation."""
        ops, model, ids = regions.ops, self.model, [own.ids for own in linked]
        letters = ops.predict(
            model.network("letters"), letter_descriptors(regions, np.concatenate(ids))
        )
        chains = join_records([own.chains for own in linked])
        columns = text_columns(regions.pyramid, model, chains, self.grouping)
        first_chain = np.cumsum([0, *(len(own.chains) for own in linked)])
        first_column = columns["chain"].searchsorted(first_chain)
        letters_of = split_like(letters, ids)

        def of_frame(frame: int) -> tuple[Lines, np.ndarray]:
            own, own_columns = linked[frame], columns[first_column[frame] : first_column[frame + 1]]
            decoded = decode_strips(own_columns, chains, self.grouping, model.network("spaces"))
            logits = np.concatenate([own.logits, letters_of[frame]], axis=1)
            of_chains = chain_features(own.members, logits, own.chain, len(own.chains))
            by_name = {
                "reading": decoded.features,
                "traits": of_chains[decoded.chain - first_chain[frame]],
            }
            features = np.concatenate([by_name[name] for name in model.settings.validation], axis=1)
            return Lines(decoded.lines, decoded.words), features

        return share(of_frame, range(len(linked)))

    def validate(self, decoded: tuple[Lines, np.ndarray]) -> Lines:
        """Those of a frame's candidate lines that look like text as a whole, each found once."""
        (lines, words), features = decoded
        lines["score"] = line_scores(self.model, features)
        kept = self.select(lines)
        return Lines(lines.compress(kept), children_of(words, kept)[0])

    def parts(self, regions: Regions, filtered: np.ndarray, found: list[Lines]) -> list[Parts]:
        """The parts of each frame's words, from among the regions that passed the filters."""
        frames, of_frame = range(len(found)), regions.by_frame(filtered)
        pairs = share(
            lambda i: regions_near_words(regions, filtered[of_frame[i]], *found[i]), frames
        )
        tiles = mask_tiles(regions, [own[:, 1].copy() for own in pairs])
        return share(
            lambda i: Parts(*find_parts(regions, found[i].words, pairs[i], tiles[i])), frames
        )

    def characters_of(
        self, regions: Regions, found: list[Lines], parts: list[Parts]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each frame's characters, and the character of each of its parts."""
        ops, frames, network = regions.ops, range(len(found)), self.model.network("parts")
        joints = share(lambda i: find_joints(found[i].words, parts[i].parts), frames)
        boxes = np.concatenate([own.boxes for own in joints])
        squares = join_records([own.squares for own in joints])

        def logits(block: slice) -> np.ndarray:
            return ops.predict(
                network, joint_descriptors(regions.pyramid, boxes[block], squares[block])
            )

        blocks = ops.in_blocks(logits, np.full(len(boxes), _BYTES_A_JOINT))
        ops.wait()
        joined = split_like(np.concatenate(blocks)[:, 0] > 0, [own.pairs for own in joints])
        return share(
            lambda i: join_parts(found[i].words, parts[i].parts, joints[i].pairs, joined[i]), frames
        )

    def _run_layer(self, regions: Regions, candidates: Candidates, layer: Layer) -> Candidates:
        if len(candidates.ids) == 0:
            return candidates._replace(
                scores=np.empty((0, candidates.scores.shape[1] + 1), np.float32)
            )
        kept = run_layer(regions, self.model, candidates, layer)
        self.observed(layer.name, candidates.ids, kept.ids)
        return kept
