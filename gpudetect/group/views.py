"""A view is a channel and a polarity. A strip shows one, so a chain must be legible in one."""

from __future__ import annotations

from gpudetect import geometry
from gpudetect.backend.protocol import DARK
from gpudetect.describe.regions import Regions
from gpudetect.geometry import HEIGHT
from gpudetect.relations import aggregate, best_by, take
from gpudetect.table import Array, Table

_FAINTEST = 0.2
"""The least share of its best view's votes with which a chain still shows in another."""
_SLACK = 0.7
"""How far, in heights, a chain is trusted past the last region in its best view."""


def viewed(regions: Regions, weight: Array, chain: Array, chains: Table) -> Table:
    """The chains with their ``frame``, and the ``plane`` and ``polarity`` where they show best.

    ``votes`` are their regions' for each view, as shares of the best one's.
    """
    ops, xp, table = regions.ops, regions.xp, regions.table
    views = 2 * len(regions.pyramid.planes.channels)
    ballot = chain * views + view_of(regions, table)
    strength = weight * xp.sqrt(table["contrast"] / xp.maximum(table["area"], 1))
    votes = aggregate(ops, "sum", strength, ballot, table.count, chains.capacity * views)
    source = best_by(ops, votes[ballot], chain, table.count, chains.capacity)
    best = take(table.only("frame", "plane", "polarity"), source, chains.count)
    votes = votes.reshape(chains.capacity, views)
    votes = votes / xp.maximum(votes.max(axis=1, keepdims=True), 1e-3)
    return chains.assign(**best.columns, votes=votes)


def unseen(regions: Regions, chain: Array, chains: Table) -> Array:
    """The regions beyond the stretch of their `viewed` chain that shows in its best view."""
    ops, xp, table, axis = regions.ops, regions.xp, regions.table, chains["rect"][chain]
    along = geometry.offsets(table["segment"], axis)[0] / axis[:, HEIGHT]
    outward = xp.stack([-along, along], axis=1)
    shown = xp.where(view_of(regions, table) == view_of(regions, chains)[chain], chain, -1)
    beyond = outward - aggregate(ops, "max", outward, shown, table.count, chains.capacity)[chain]
    return beyond.max(axis=1) > _SLACK


def shared(regions: Regions, chains: Table, pairs: Table) -> Array:
    """The pairs of `viewed` chains of which each shows in the other's best view."""
    votes, best, a, b = chains["votes"], view_of(regions, chains), pairs["a"], pairs["b"]
    return regions.xp.minimum(votes[a, best[b]], votes[b, best[a]]) > _FAINTEST


def view_of(regions: Regions, table: Table) -> Array:
    """The number of each row's view. A channel's two views differ in the lowest bit."""
    return 2 * regions.pyramid.facts["channel"][table["plane"]] + (table["polarity"] == DARK)
