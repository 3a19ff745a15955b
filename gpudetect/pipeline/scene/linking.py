"""Learned links between regions, which join them into straight chains at any angle."""

from __future__ import annotations

import math

import numpy as np

from gpudetect.backend.arrays import Network
from gpudetect.backend.jit import compiled
from gpudetect.model.settings import LearnedGrouping
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import clipped, predict_on_host
from gpudetect.pipeline.graphs import (
    connected_components,
    overlapping_pairs,
    search_boxes,
    store_search_box,
)
from gpudetect.pipeline.scene.chains import fit_chains

PAIR_FEATURES = 16
_STRICTER = 2.0, 4.0
"""What a crooked chain's links must score over the threshold, the first and the second time."""
_SLACK = 0.7
"""How far, in heights, a chain is trusted past the last region in its best view."""
_WIDEST_BREAK, _OUT_OF_LINE = 6.0, 0.3
_LEAST_EVIDENCE_TO_CONTINUE = 2.0
_FAINTEST = 0.2
"""The least share of its best view's votes with which a chain still shows in another."""


def link(
    members: np.ndarray, settings: LearnedGrouping, network: Network
) -> tuple[np.ndarray, np.ndarray]:
    """Link one frame's `MEMBER` records, across levels and channels.

    Returns the `CHAIN` records that have evidence enough, and each member's row among them, or -1.
    """
    pairs, features = candidate_pairs(members, settings.reach)
    margins = predict_on_host(network, features)[:, 0] - np.float32(settings.link)
    linked = margins > 0

    # One wrong link is enough to join two lines, so a chain that is not straight loses its weakest.
    for stricter in _STRICTER:
        chain, count = connected_components(len(members), pairs, linked)
        chains = fit_chains(members, chain, count)
        _cut_crooked(pairs, margins, chain, chains, settings.scatter, stricter, linked)
    _cut_at_change_of_view(pairs, members, chain, chains, np.full((count, 2), -np.inf), linked)
    chain, count = connected_components(len(members), pairs, linked)
    chains = fit_chains(members, chain, count)

    # Letters that were missed leave a line in pieces, which show their direction far better now.
    pairs = _pairs_in_reach(chains, _WIDEST_BREAK, 1 / 4)
    continued = np.empty(len(pairs), bool)
    if _find_continuations(chains, pairs, continued):
        whole, count = connected_components(count, pairs, continued)
        chain = whole[chain]
        chains = fit_chains(members, chain, count)

    strong = chains["evidence"] >= settings.evidence
    return chains.compress(strong), (strong.cumsum() * strong - 1)[chain]


def candidate_pairs(members: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of nearby regions, the one with the higher score first, and their features."""
    pairs = _pairs_in_reach(members, reach, 1 / 5)
    features = np.empty((len(pairs), PAIR_FEATURES), np.float32)
    _describe_pairs(members, pairs, features)
    return pairs, features


def _pairs_in_reach(records: np.ndarray, reach: float, trim: float) -> np.ndarray:
    """The pairs of rectangles that are about in line, with a gap of up to ``reach`` heights."""
    boxes = search_boxes(len(records))
    _search_areas(records["rect"].copy(), float(reach), trim, boxes)
    return overlapping_pairs(boxes)


@compiled
def _search_areas(rects: np.ndarray, reach: float, trim: float, boxes: np.ndarray) -> None:
    for row in range(len(rects)):
        rect = geometry.load(rects[row])
        area = geometry.grown(rect, rect.height * reach / 2, -rect.height * trim)
        store_search_box(boxes[row], geometry.bounds(area), np.int64(0))


@compiled
def _describe_pairs(members: np.ndarray, pairs: np.ndarray, features: np.ndarray) -> None:
    for pair in range(len(pairs)):
        if members[pairs[pair, 0]].logit < members[pairs[pair, 1]].logit:
            pairs[pair, 0], pairs[pair, 1] = pairs[pair, 1], pairs[pair, 0]
        a, b = members[pairs[pair, 0]], members[pairs[pair, 1]]
        one, other = geometry.load(a.rect), geometry.load(b.rect)
        per_height = 1 / max(math.sqrt(one.height * other.height), 1.0)
        (along, down), (_, down_back) = geometry.offsets(other, one), geometry.offsets(one, other)
        cos = one.cos * other.cos + one.sin * other.sin
        features[pair, 0] = abs(along) * per_height
        features[pair, 1] = abs(down) * per_height
        features[pair, 2] = abs(down_back) * per_height
        features[pair, 3] = abs(down - (down_back if cos > 0 else -down_back)) * per_height
        features[pair, 4] = (abs(along) - (one.length + other.length) / 2) * per_height
        features[pair, 5] = abs(one.cos * other.sin - one.sin * other.cos)
        features[pair, 6], features[pair, 7] = abs(one.sin), abs(other.sin)
        features[pair, 8] = abs(one.y - other.y) * per_height
        features[pair, 9], features[pair, 10] = clipped(a.logit, 6.0), clipped(b.logit, 6.0)
        features[pair, 11] = a.view_id >> 1 == b.view_id >> 1
        features[pair, 12] = a.polarity == b.polarity
        features[pair, 13] = a.log_height - b.log_height
        features[pair, 14] = a.log_stroke - b.log_stroke
        features[pair, 15] = a.log_contrast - b.log_contrast


@compiled
def _cut_crooked(
    pairs: np.ndarray, margins: np.ndarray, chain: np.ndarray, chains: np.ndarray,
    most_scatter: float, least_margin: float, linked: np.ndarray,
) -> None:  # fmt: skip
    for pair in range(len(pairs)):
        if chains[chain[pairs[pair, 0]]].scatter >= most_scatter and margins[pair] <= least_margin:
            linked[pair] = False


@compiled
def _cut_at_change_of_view(
    pairs: np.ndarray, members: np.ndarray, chain: np.ndarray, chains: np.ndarray,
    shown: np.ndarray, linked: np.ndarray,
) -> None:  # fmt: skip
    """Part the regions that lie beyond what their chain's best view shows from the others.

    ``shown`` gets how far that view reaches, backward and forward, in heights.
    """
    places = np.empty(len(members), np.float64)
    for row in range(len(members)):
        own, axis = chain[row], geometry.load(chains[chain[row]].rect)
        places[row] = geometry.offsets(geometry.load(members[row].rect), axis)[0] / axis.height
        if members[row].view_id == chains[own].view_id:
            shown[own, 0] = max(shown[own, 0], -places[row])
            shown[own, 1] = max(shown[own, 1], places[row])
    for row in range(len(members)):
        places[row] = max(-places[row] - shown[chain[row], 0], places[row] - shown[chain[row], 1])
    for pair in range(len(pairs)):
        linked[pair] &= (places[pairs[pair, 0]] > _SLACK) == (places[pairs[pair, 1]] > _SLACK)


@compiled
def _find_continuations(chains: np.ndarray, pairs: np.ndarray, continued: np.ndarray) -> int:
    """Mark the pairs of chains that carry on one line from each other, and count them."""
    count = 0
    for pair in range(len(pairs)):
        a, b = chains[pairs[pair, 0]], chains[pairs[pair, 1]]
        longer, shorter = geometry.load(a.rect), geometry.load(b.rect)
        if longer.length < shorter.length:
            longer, shorter = shorter, longer
        box = geometry.scaled(geometry.to_local(shorter, longer), 1 / longer.height)
        gap = max(box.left, -box.right) - longer.length / (2 * longer.height)
        continued[pair] = (
            (gap < _WIDEST_BREAK)
            & (max(abs(box.top + 0.5), abs(box.bottom - 0.5)) < _OUT_OF_LINE)
            & (min(a.evidence, b.evidence) > _LEAST_EVIDENCE_TO_CONTINUE)
            & (a.votes[b.view_id] > _FAINTEST * a.votes[a.view_id])
            & (b.votes[a.view_id] > _FAINTEST * b.votes[b.view_id])
        )
        count += continued[pair]
    return count
