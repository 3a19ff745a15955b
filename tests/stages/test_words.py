"""Decoding strips, from columns that say just what perfect networks would."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from gpudetect.backend.protocol import BRIGHT
from gpudetect.model.settings import LearnedGrouping
from gpudetect.pipeline.scene.chains import CHAIN
from gpudetect.pipeline.scene.spaces import SPACE_FEATURES, split_runs
from gpudetect.pipeline.scene.strips import COLUMN
from gpudetect.pipeline.scene.words import SIGHT, SLOPE_GAIN, decode_strips, find_words
from tests.stages.records import assert_close, linear, moved, records, rect

OWN_GAP = linear(SPACE_FEATURES, 0, {4: 1})
"""Takes a column for a space if its own gap logit is positive."""
LEVEL = rect(0, 0, 160, 20)


def strip(picture, chain=0, top=-0.5, bottom=0.5, slope=0.0):
    """The columns of a strip drawn with # for text, _ for a space and . for neither."""
    marks = np.array(list(picture))
    position = np.arange(len(marks))
    u, edges = (position + 0.5 - len(marks) / 2) / 4, np.zeros((len(marks), 5))
    for (word,) in ndimage.find_objects(ndimage.label(marks == "#")[0]):
        edges[word, 0], edges[word, 2] = u[word][0] - u[word] - 1 / 8, u[word][-1] - u[word] + 1 / 8
    edges = edges.clip(-SIGHT, SIGHT)
    edges[:, 1], edges[:, 3], edges[:, 4] = top + slope * u, bottom + slope * u, SLOPE_GAIN * slope
    fields = {"position": position, "u": u, "edges": edges, "gap": np.where(marks == "_", 5, -5)}
    return records(COLUMN, chain=chain, text=3, weight=expit(3), **fields)[marks != "."]


def decoded(columns, rects=(LEVEL,), **settings):
    fields = {"plane": 3, "polarity": BRIGHT, "evidence": 4, "mean_confidence": 0.7}
    chains = records(CHAIN, rect=rects, **fields)
    return decode_strips(columns, chains, LearnedGrouping(**settings), OWN_GAP)


@pytest.mark.parametrize("seed", range(5))
def test_words_are_scipys_components_that_reach_the_upper_threshold(seed):
    rng = np.random.default_rng(seed)
    text, space = rng.normal(0, 1, 300), rng.random(300) < 0.15
    position = np.flatnonzero(text > -0.7)
    columns = records(COLUMN, position=position, text=text[position])
    runs = split_runs(columns, 0.25)
    spans, first_word = find_words(columns, runs, space[position], 1.0)
    pieces = ndimage.find_objects(ndimage.label((text > -0.7) & ~space)[0])
    expected = [[own.start, own.stop - 1] for (own,) in pieces if text[own].max() > 1]
    assert position[spans - (0, 1)].tolist() == expected
    run = runs.searchsorted(spans[:, 0], "right")
    assert first_word.tolist() == [*np.unique(run, return_index=True)[1], len(spans)]


@pytest.mark.parametrize("degrees", [0, 35, -90])
def test_a_space_ends_a_word_and_a_long_break_ends_the_line(degrees):
    columns = strip("########__######........########", top=-0.25, bottom=0.75)
    found = decoded(columns, moved([LEVEL], degrees, (70, 90)))
    words = [rect(-60, 5, 40, 20), rect(-15, 5, 30, 20), rect(60, 5, 40, 20)]
    lines = [rect(-40, 5, 80, 20), words[2]]
    assert found.words["parent"].tolist() == [0, 0, 1]
    assert_close(found.words["rect"], moved(words, degrees, (70, 90)))
    assert_close(found.lines["rect"], moved(lines, degrees, (70, 90)))
    assert found.lines[["plane", "polarity"]].tolist() == [(3, BRIGHT)] * 2


def test_the_settings_move_the_thresholds_and_add_a_margin():
    columns = strip("########__######........########")
    assert len(decoded(columns, gap=6).words) == 2
    assert len(decoded(columns, word=3.5).lines) == 0
    assert_close(decoded(columns, bridge=2, line_margin=0.1).lines["rect"], [rect(0, 0, 164, 24)])


def test_a_line_that_runs_across_its_strip_is_turned_to_follow_it():
    (line,) = decoded(strip("#" * 32, slope=0.05)).lines["rect"]
    assert_close(line, rect(0, 0, 160, 20, np.degrees(np.arctan(0.05))))


def test_doubtful_columns_say_less_of_a_words_height():
    columns = strip("####")
    columns["edges"][1:3, 1], columns["weight"] = -1.5, [0.9, 0.1, 0.1, 0.9]
    assert_close(decoded(columns).words["rect"], [rect(0, -1, 20, 22)])


def test_each_line_knows_its_chain():
    columns = np.concatenate([strip("####", 0), strip("####", 2)])
    found = decoded(columns, [rect(0, y, 20, 20) for y in (0, 50, 100)])
    assert found.chain.tolist() == [0, 2]
    assert_close(found.lines["rect"], [rect(0, 0, 20, 20), rect(0, 100, 20, 20)])


def test_a_lines_features_come_from_the_columns_of_its_words():
    columns = strip("####__####", top=-0.5, bottom=0.75)
    columns["text"] = logits = np.array([1, 2, 3, 12, -1, -1, 1, 1, 2, 2])
    columns["weight"], columns["forward"], columns["stacked"] = expit(logits), -0.5, 0.25
    found, logits = decoded(columns, [rect(0, 0, 160, 20, 30)]), logits[logits > 0]
    scores = [logits.clip(max=8).mean(), expit(logits.clip(max=8)).mean(), 8]
    shape = [0, 0.125, 1.25, np.log(50 / 25), np.log(25), 0.5]
    assert_close(found.features, [[*scores, *shape, np.log(50 / 160), np.log(4 * 25 / 160), 0.7]])
    (line,) = found.lines[["evidence", "forward", "stacked"]].tolist()
    assert line == pytest.approx((expit(logits).sum() * 20**1.5, -0.5, 0.25), rel=1e-5)


@pytest.mark.parametrize("picture", ["....", "____"])
def test_a_strip_without_text_gives_nothing(picture):
    assert [len(part) for part in decoded(strip(picture))] == [0] * 4
