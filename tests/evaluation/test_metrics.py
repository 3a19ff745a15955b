from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import Polygon, union_all

from gpudetect.evaluation import metrics
from gpudetect.evaluation.areas import areas, covered_fractions, intersections
from gpudetect.evaluation.datasets import Found, Sample
from gpudetect.evaluation.losses import loss_table, survivors
from gpudetect.evaluation.plots import worst_images
from gpudetect.evaluation.report import curves
from gpudetect.pipeline.trace import Stage
from tests.io.pictures import box

WORD, NEXT, FAR = (0, 0, 100, 20), (110, 0, 210, 20), (500, 500, 600, 520)


def quads(boxes):
    return np.array([box(*each) for each in boxes], np.float32).reshape(-1, 4, 2)


def pair(true, detected, ignored=()):
    ignore = np.array([False] * len(true) + [True] * len(ignored), bool)
    return Sample(Path("a.png"), quads([*true, *ignored]), [], ignore), quads(detected)


def turned(corners, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return corners @ np.array([[cos, sin], [-sin, cos]])


@pytest.mark.parametrize(
    ("metric", "true", "detected", "precision", "recall"),
    [
        # 50 x 10 in common, within an enclosing 150 x 30.
        (metrics.icdar2003, [WORD], [(50, 10, 150, 30)], 1 / 9, 1 / 9),
        (metrics.icdar2003, [WORD], [WORD, (0, 0, 50, 20), FAR], 0.5, 1),
        (metrics.deteval, [WORD], [WORD, FAR], 0.5, 1),
        # Inclusive areas: 8 of 10 columns, where exclusive ones would give 7 of 9.
        (metrics.deteval, [(0, 0, 9, 9)], [(0, 0, 7, 9)], 1, 1),
        (metrics.deteval, [(0, 0, 9, 9)], [(0, 0, 6, 9)], 0, 0),
        (metrics.deteval, [(0, 0, 9, 9)], [(0, 0, 24, 9)], 1, 1),
        (metrics.deteval, [(0, 0, 9, 9)], [(0, 0, 25, 9)], 0, 0),
        (metrics.deteval, [WORD], [(0, 0, 45, 20), (55, 0, 100, 20)], 0.8, 0.8),
        (metrics.deteval, [WORD], [WORD, (95, 0, 300, 20)], 0.5, 1),
        (metrics.deteval, [WORD, NEXT], [(0, 0, 210, 20)], 1, 1),
        (metrics.deteval, [WORD, NEXT], [(0, 0, 115, 20)], 1, 0.5),
        (metrics.deteval, [WORD, NEXT], [(0, 0, 210, 80)], 0, 0),
        (metrics.iou, [WORD], [(0, 0, 50, 20)], 0, 0),
        (metrics.iou, [WORD, NEXT], [(0, 0, 51, 20)], 1, 0.5),
        (metrics.iou, [WORD], [WORD, WORD], 0.5, 1),
        (metrics.coverage, [WORD, NEXT], [(0, 0, 210, 20)], 1, 1),
        (metrics.coverage, [WORD], [(0, 0, 25, 20), (75, 0, 100, 20)], 1, 1),
        (metrics.coverage, [WORD], [(0, 0, 25, 20), (76, 0, 100, 20)], 1, 0),
        (metrics.coverage, [WORD], [(0, 0, 40, 20), (50, 0, 90, 20), WORD], 1 / 3, 1),
        (metrics.coverage, [WORD], [(70, 0, 170, 20)], 1, 0),
        (metrics.coverage, [WORD], [(0, 0, 100, 70)], 0, 0),
        (metrics.coverage, [WORD], [(0, 0, 100, 70), WORD], 0.5, 1),
    ],
)
def test_hand_worked_cases(metric, true, detected, precision, recall):
    f = 2 * precision * recall / (precision + recall or 1)
    assert metric([pair(true, detected)]) == pytest.approx((precision, recall, f))


def test_icdar2003_averages_images_and_the_others_pool_boxes():
    pairs = [pair([WORD], [WORD]), pair([WORD, NEXT, FAR], []), pair([], [])]
    assert metrics.icdar2003(pairs) == (0.5, 0.5, 0.5)
    for metric in (metrics.deteval, metrics.iou, metrics.coverage):
        assert metric(pairs) == (1, 0.25, 0.4)
        assert metric([]) == (0, 0, 0)


def test_located():
    near_miss, too_large = (0, 0, 29, 20), (0, 0, 201, 40)
    found = [[(0, 0, 15, 20), (85, 0, 100, 20)], [(0, 0, 200, 40)], [near_miss] * 2, [too_large]]
    assert [metrics.located([pair([WORD], each)]) for each in found] == [1, 1, 0, 0]


def test_only_boxes_more_than_half_inside_one_dont_care_box_are_dropped():
    pairs = [pair([FAR], [FAR, (49, 0, 149, 20), (50, 0, 150, 20)], ignored=[WORD]), pair([], [])]
    assert metrics.boxes_per_image(pairs) == 1
    for metric in (metrics.icdar2003, metrics.deteval, metrics.iou, metrics.coverage):
        assert metric(pairs)[:2] == (0.5, 1)


def test_iou_follows_the_tilt_and_deteval_does_not():
    bar = quads([(-50, -5, 50, 5)])
    pairs = [(Sample(Path(), turned(bar, 45), [], np.zeros(1, bool)), turned(bar, -45))]
    assert (metrics.iou(pairs).f, metrics.deteval(pairs).f) == (0, 1)


# A coarse grid gives shared corners, collinear sides and concave quads.
SIMPLE_QUADS = st.lists(
    st.permutations(range(81))
    .map(lambda cells: [divmod(cell, 9) for cell in cells[:4]])
    .filter(lambda quad: Polygon(quad).is_valid),
    min_size=1,
    max_size=5,
)


@settings(deadline=None)
@given(SIMPLE_QUADS, SIMPLE_QUADS)
def test_areas_against_shapely(some, others):
    shapes, cover = [*map(Polygon, some)], [*map(Polygon, others)]
    common = [[shape.intersection(other).area for other in cover] for shape in shapes]
    covered = [shape.intersection(union_all(cover)).area / shape.area for shape in shapes]
    np.testing.assert_allclose(areas(some), [shape.area for shape in shapes])
    np.testing.assert_allclose(intersections(some, others), common, atol=1e-7)
    np.testing.assert_allclose(covered_fractions(some, others), covered, atol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_coverage_against_shapely(seed):
    rng = np.random.default_rng(seed)
    true, detected = (
        np.array(
            [
                turned(quads([WORD])[0], rng.normal(0, 20)) * rng.uniform(0.3, 1)
                + rng.uniform(0, 120, 2)
                for _ in range(n)
            ]
        )
        for n in (8, 25)
    )
    text, right = union_all([*map(Polygon, true)]), []
    for shape in sorted(map(Polygon, detected), key=lambda shape: -shape.area):
        on_text, on_right = (
            (shape & other).area / shape.area for other in (text, union_all(right))
        )
        right += [shape] * (on_text >= 0.3 and on_right < 0.5)
    found = [(shape & union_all(right)).area >= shape.area / 2 for shape in map(Polygon, true)]
    score = metrics.coverage([(Sample(Path(), true, [], np.zeros(8, bool)), detected)])
    assert score[:2] == pytest.approx((len(right) / 25, np.mean(found)))


@pytest.mark.parametrize("degrees", [0, 30, 90])
@pytest.mark.parametrize(
    ("kept", "lines", "alive"),
    [
        ([(0, 0, 30, 20), (70, 6, 91, 13)], False, True),
        ([(0, 0, 30, 20), (70, 6, 91, 12)], False, False),
        ([(0, 0, 30, 20), (5, 0, 20, 20), (10, 0, 45, 20)], False, False),
        ([(0, 0, 100, 41)], False, False),
        ([], False, False),
        ([(0, 0, 100, 41)], True, True),
        ([(0, 0, 100, 9)], True, False),
    ],
)
def test_what_keeps_a_true_box_alive(degrees, kept, lines, alive):
    sample = Sample(Path(), turned(quads([WORD, FAR]), degrees), [], np.array([False, True]))
    stage = Stage("stage", turned(quads(kept), degrees), quads([]), lines)
    assert survivors(sample, [stage])["stage"].tolist() == [alive]


def test_the_loss_table_pools_boxes_in_stage_order():
    stages = [Stage("z", quads([WORD, NEXT]), None, False), Stage("a", quads([WORD]), None, True)]
    samples = [pair(true, [])[0] for true in ([WORD, NEXT, FAR], [WORD], [])]
    table = loss_table(survivors(sample, stages) for sample in samples)
    assert list(table.items()) == [("z", 0.75), ("a", 0.5)]


def test_curves_trade_recall_for_precision():
    sample, detected = pair([WORD, NEXT], [WORD, FAR, NEXT])
    points = curves([sample], {"line": [Found(detected, np.array([0.9, 0.5, 0.1]))]})
    assert list(points) == ["IoU, lines", "coverage, lines"]
    steps = list(dict.fromkeys(score[:2] for score in points["IoU, lines"]))
    assert steps == [(2 / 3, 1), (0.5, 0.5), (1, 0.5)]


def test_the_worst_images_come_first_and_flawless_ones_not_at_all():
    pairs = [pair([WORD], []), pair([WORD], [WORD]), pair([WORD], [FAR])]
    assert [sample for sample, _ in worst_images(pairs, 5)] == [pairs[2][0], pairs[0][0]]
