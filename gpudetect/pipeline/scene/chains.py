"""Chains of regions, and the straight line that each one follows.

A view is a channel and a polarity. A strip shows one view, so a chain must be legible in one.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpudetect.backend.jit import compiled, jitable
from gpudetect.backend.planes import CHANNELS
from gpudetect.backend.protocol import DARK
from gpudetect.pipeline import geometry
from gpudetect.pipeline.classify import probability
from gpudetect.pipeline.geometry import RECT_FIELD, Box, Rect
from gpudetect.pipeline.regions import Regions, half_extent, perimeter

VIEWS = 2 * len(CHANNELS)
_TRUST_IN_POSES = 1.0
"""The weight of the poses' own directions against their positions, in heights squared."""

MEMBER = np.dtype(
    [
        *[(name, np.int32) for name in ("plane", "polarity", "view_id")],
        RECT_FIELD,
        *[(name, np.float32) for name in ("logit", "weight", "vote", "fill", "log_aspect")],
        *[(name, np.float32) for name in ("log_height", "log_stroke", "log_contrast")],
    ],
    align=True,
)
"""A region that the cascade accepted.

``rect`` is its pose, at the region's own length. ``weight`` is the probability of its last
``logit``, and ``vote`` what it casts for its ``view_id``. ``fill`` is its share of its box.
The last three are its appearance: its line's height, its stroke's width and its contrast.
"""

CHAIN = np.dtype(
    [
        *[(name, np.int32) for name in ("plane", "polarity", "view_id")],
        RECT_FIELD,
        *[(name, np.float32) for name in ("evidence", "mean_confidence", "scatter")],
        ("votes", np.float32, (VIEWS,)),
    ],
    align=True,
)
"""Linked regions. ``rect`` follows their line, from the first to the last.

``view_id``, ``plane`` and ``polarity`` are those with the most ``votes``. ``evidence`` is the sum
of the members' weights, and ``scatter`` how far they stray from the line, in its heights.
"""


def members_of(
    regions: Regions, ids: np.ndarray, poses: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """The `MEMBER` records of regions with these poses, and (N, layers) logits."""
    members = np.empty(len(ids), MEMBER)
    _describe_members(regions.table, regions.plane_info, ids, poses, logits, members)
    return members


def fit_chains(members: np.ndarray, chain: np.ndarray, count: int) -> np.ndarray:
    """The `CHAIN` records of ``count`` chains, given the chain of each member."""
    chains = np.zeros(count, CHAIN)
    _fit_axes(members, chain, np.zeros((count, 6)), chains)
    _measure(members, chain, np.zeros((count, 3)), chains)
    return chains


@jitable
def view_of(channel: Any, polarity: Any) -> Any:
    """The number of a view. A channel's two views differ in the lowest bit."""
    return 2 * channel + (polarity == DARK)


@compiled
def _describe_members(
    table: np.ndarray, planes: np.ndarray, ids: np.ndarray, poses: np.ndarray, logits: np.ndarray,
    members: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(ids)):
        region, member, pose = table[ids[row]], members[row], geometry.load(poses[row].rect)
        plane, width, height = planes[region.plane], region.x1 - region.x0, region.y1 - region.y0
        member.plane, member.polarity = region.plane, region.polarity
        member.view_id = view_of(plane.channel, region.polarity)
        length = 2 * half_extent(region, pose.cos, pose.sin) * plane.scale
        geometry.store(member.rect, Rect(pose.x, pose.y, length, pose.height, pose.cos, pose.sin))
        contrast = region.contrast / region.area
        member.logit = logits[row, logits.shape[1] - 1]
        member.weight = probability(np.float64(member.logit))
        member.vote = member.weight * math.sqrt(contrast)
        member.fill, member.log_aspect = region.area / (width * height), math.log(width / height)
        member.log_height = math.log(pose.height + 0.01)
        member.log_contrast = math.log(contrast + 0.01)
        member.log_stroke = math.log(region.area * plane.scale / perimeter(region) + 0.01)


@compiled
def _fit_axes(members: np.ndarray, chain: np.ndarray, sums: np.ndarray, chains: np.ndarray) -> None:
    """Give each chain the principal axis of its weighted poses, as a square at their centre."""
    for row in range(len(members)):
        member, own, total = members[row], chains[chain[row]], sums[chain[row]]
        x, y, _, height, cos, sin = geometry.load(member.rect)
        weight, trust = np.float64(member.weight), _TRUST_IN_POSES * height * height
        total[0] += weight
        total[1] += weight * x
        total[2] += weight * y
        total[3] += weight * height
        total[4] += weight * (x * x - y * y + trust * (cos * cos - sin * sin))
        total[5] += weight * (x * y + trust * cos * sin)
        own.mean_confidence += weight * weight
        own.votes[member.view_id] += member.vote
    for number in range(len(chains)):
        own, total = chains[number], sums[number]
        x, y, height = total[1] / total[0], total[2] / total[0], max(total[3] / total[0], 1.0)
        angle = math.atan2(2 * (total[5] / total[0] - x * y), total[4] / total[0] - x * x + y * y)
        cos, sin = geometry.direction(angle / 2)
        geometry.store(own.rect, Rect(x, y, height, height, cos, sin))
        own.evidence = total[0]
        own.mean_confidence /= total[0]
        own.view_id = -1


@compiled
def _measure(members: np.ndarray, chain: np.ndarray, sums: np.ndarray, chains: np.ndarray) -> None:
    """Draw each axis out to its outermost members, and find its scatter and its best view."""
    for row in range(len(members)):
        member, own, total = members[row], chains[chain[row]], sums[chain[row]]
        rect, axis = geometry.load(member.rect), geometry.load(own.rect)
        along, down = geometry.offsets(rect, axis)
        total[0] = min(total[0], along - rect.length / 2)
        total[1] = max(total[1], along + rect.length / 2)
        misfit = (rect.height - axis.height) / 2
        total[2] += member.weight * (down * down + misfit * misfit)
        if own.view_id < 0 or own.votes[member.view_id] >= own.votes[own.view_id]:
            own.view_id, own.plane, own.polarity = member.view_id, member.plane, member.polarity
    for number in range(len(chains)):
        own, total = chains[number], sums[number]
        axis = geometry.load(own.rect)
        own.scatter = math.sqrt(total[2] / own.evidence) / axis.height
        ends = Box(total[0], -axis.height / 2, total[1], axis.height / 2)
        geometry.store(own.rect, geometry.from_local(axis, ends))
