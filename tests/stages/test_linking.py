"""Linking regions into chains, by networks simple enough that the answers are known."""

import numpy as np
import pytest

from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.model.settings import LearnedGrouping
from gpudetect.pipeline.scene.chains import MEMBER
from gpudetect.pipeline.scene.linking import PAIR_FEATURES, candidate_pairs, link
from tests.stages.records import assert_close, linear, moved, records, rect

OFF_LINE, GAP = 1, 4
"""Two of the features of a pair."""
NEAR_AND_IN_LINE = linear(PAIR_FEATURES, 1, {OFF_LINE: -4, GAP: -1})
"""Links letters that are in line and less than their height apart."""


def row(count, x=0, y=0, height=20):
    return [rect(x + 20 * number, y, 12, height) for number in range(count)]


def members_at(rects, **fields):
    return records(MEMBER, rect=rects, **{"weight": 1, "vote": 1} | fields)


def chain_of(members, network=NEAR_AND_IN_LINE, **settings):
    return link(members, LearnedGrouping(**settings), network)[1].tolist()


def test_no_regions_make_no_chains():
    chains, chain = link(members_at([]), LearnedGrouping(), NEAR_AND_IN_LINE)
    assert (len(chains), len(chain)) == (0, 0)


@pytest.mark.parametrize(
    ("x", "y", "pairs"), [(70, 0, 1), (75, 0, 0), (20, 10, 1), (20, 14, 0), (-70, -10, 1)]
)
def test_a_pair_is_within_reach_and_about_in_line(x, y, pairs):
    found, features = candidate_pairs(members_at(row(1) + row(1, x, y)), 3.0)
    assert (found.shape, features.shape) == ((pairs, 2), (pairs, PAIR_FEATURES))


def test_a_pair_is_described_from_its_surer_region():
    members = members_at(
        [rect(30, 4, 6, 10, 30), rect(0, 0, 14, 40)],
        logit=[-1, 9],
        view_id=[2, 3],
        polarity=[BRIGHT, DARK],
        log_height=[1, 4],
        log_stroke=[3, 1],
        log_contrast=[2, 7],
    )
    pairs, (features,) = candidate_pairs(members, 3.0)
    assert pairs.tolist() == [[1, 0]]
    back = 30 * 0.5 - 4 * np.sqrt(0.75)
    assert_close(features[:5] * 20, [30, 4, back, back - 4, 30 - 10])
    assert_close(features[5:], [0.5, 0, 0.5, 4 / 20, 6, -1, 1, 0, 3, -2, 5])


@pytest.mark.parametrize("degrees", [0, 25, -60, 88])
def test_lines_are_found_at_any_angle_and_in_any_order(degrees):
    rects = moved(row(5) + row(4, 10, 24) + row(3, 300), degrees, (-400, 900))
    order = np.random.default_rng(abs(degrees)).permutation(12)
    chains, chain = link(members_at(rects[order]), LearnedGrouping(), NEAR_AND_IN_LINE)
    lines = [rect(40, 0, 92, 20)] * 5 + [rect(40, 24, 72, 20)] * 4 + [rect(320, 0, 52, 20)] * 3
    assert len(chains) == 3
    assert_close(chains["rect"][chain], moved(lines, degrees, (-400, 900))[order])


def test_a_link_must_score_over_the_threshold():
    assert [chain_of(members_at(row(2)), link=least) for least in (0.55, 0.65)] == [[0, 0], [0, 1]]


def test_a_chain_without_evidence_enough_is_dropped():
    members = members_at(row(2) + row(1, y=50) + row(2, y=100), weight=[0.5, 0.5, 0.9, 1, 1])
    chains, chain = link(members, LearnedGrouping(evidence=1.0), NEAR_AND_IN_LINE)
    assert (chain.tolist(), chains["evidence"].tolist()) == ([0, 0, -1, 1, 1], [1, 2])


@pytest.mark.parametrize(("bridge", "lines"), [(1, 2), (3, 2), (5, 1)])
def test_a_crooked_chain_loses_its_doubtful_links(bridge, lines):
    """The two rows are half a height apart, and links between them score ``bridge``."""
    network = linear(PAIR_FEATURES, 9, {OFF_LINE: 2 * (bridge - 9)})
    members = members_at(row(4) + row(4, y=10))
    assert chain_of(members, network, scatter=0.2) == [0] * 4 + [lines - 1] * 4
    assert chain_of(members, network, scatter=0.3) == [0] * 8


def test_a_chain_ends_where_its_best_view_does():
    assert chain_of(members_at(row(7), view_id=[0] * 3 + [1] * 4)) == [0] * 3 + [1] * 4
    assert chain_of(members_at(row(7), view_id=[1] * 4 + [0] * 3)) == [0] * 4 + [1] * 3
    assert chain_of(members_at(row(7), view_id=[1, 0, 1, 0, 1, 0, 1])) == [0] * 7


@pytest.mark.parametrize(
    ("second", "fields", "joined"),
    [
        (row(3, 180), {}, True),
        (row(3, -160), {}, True),
        (row(3, 200), {}, False),
        (row(3, 180, 7), {}, False),
        (row(3, 180, height=34), {}, False),
        (row(3, 180), {"weight": 0.6}, False),
        (row(3, 180), {"view_id": [0] * 4 + [1] * 3}, False),
    ],
    ids=["after", "before", "too far", "out of line", "too high", "too doubtful", "another view"],
)
def test_the_pieces_of_a_line_are_joined_over_missed_letters(second, fields, joined):
    assert chain_of(members_at(row(4) + second, **fields)) == [0] * 4 + [0 if joined else 1] * 3
