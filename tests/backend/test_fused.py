"""Each fused form against the array form that it stands for."""

from functools import partial
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest

from gpudetect import Detector, classifiers, fusion, geometry, pose, relations
from gpudetect.backend.cuda import fused
from gpudetect.backend.cuda.moves import MOST_MOVES
from gpudetect.describe.context import normalised
from gpudetect.describe.regions import Regions
from gpudetect.describe.shape import shape
from gpudetect.group import characters, links, strips, traits
from gpudetect.segment import Pyramid
from gpudetect.table import Table
from tests.backend.fused import agree, count, floats, measurements, pyramid, rectangles, strided
from tests.backend.helpers import fetch
from tests.emulator import emulated_backend

GROUPS = 11
TYPES = np.float32, np.float64, np.int32, np.int64, np.uint8, bool
CASES = []


def case(*functions, tolerance=2e-5):
    def add(arguments):
        for function in functions:
            name = f"{function.__name__}-{len(CASES)}"
            CASES.append(pytest.param(function, arguments, tolerance, id=name))
        return arguments

    return add


@case(geometry.upright, tolerance=0)
def whole_boxes(rows, ops, rng, put):
    return ops.xp, put(rng.integers(0, 2**26, (rows, 4)))


@case(geometry.bounds, pose._squared, tolerance=0)
def one_rectangle(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows))


@case(geometry.extents, geometry.share_inside)
def two_rectangles(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(rectangles(rng, rows))


@case(geometry.offsets)
def two_rectangles_alone(*given):
    return two_rectangles(*given)[1:]


@case(geometry.within)
def boxes_in_frames(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(rng.uniform(-9, 9, (rows, 4)))


@case(geometry.grown)
def margins(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(floats(rng, rows)), put(rng.integers(0, 9, rows))


@case(geometry.sloped)
def slopes(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(floats(rng, rows))


@case(geometry.sampling_grid, tolerance=0)
def grids(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(2 ** rng.integers(0, 5, rows)), (18, 43)


@case(pose.changed)
def changes(rows, ops, rng, put):
    return ops.xp, put(rectangles(rng, rows)), put(floats(rng, rows, 5))


@case(pose.direction)
def angles(rows, ops, rng, put):
    return ops.xp, put(np.append(floats(rng, rows - 1), np.float32(np.pi / 2)))


@case(Pyramid.plane_at, tolerance=0)
def levels(rows, ops, rng, put):
    scale = rng.choice(np.float32([-1, 0, 0.3, 1, 1.99, 2, 3, 4, 1e9]), rows)
    return pyramid(ops, put), put(rng.integers(0, 6, rows)), put(scale)


@case(Pyramid._placed, tolerance=0)
def patches(rows, ops, rng, put):
    levels = pyramid(ops, put)
    levels.plane_at = partial(Pyramid.plane_at, levels)
    return levels, put(rng.integers(0, 6, rows)), put(rectangles(rng, rows)), (10, 43)


@case(shape)
def regions(rows, ops, rng, put):
    columns = {name: put(column) for name, column in measurements(rng, rows).items()}
    return (Regions(pyramid(ops, put), None, Table(columns, put(count(rows)))),)


@case(Regions.reach, tolerance=1e-4)
def directions(rows, ops, rng, put):
    return *regions(rows, ops, rng, put), *map(put, rectangles(rng, rows)[:, 4:].T)


@case(normalised)
def roots(rows, ops, rng, put):
    return ops.xp, put(floats(rng, rows, 37, low=0)), put(floats(rng, rows, low=0))


@case(classifiers.rectified, tolerance=0)
def layer(rows, ops, rng, put):
    return ops.xp, put(floats(rng, rows, 300)), put(floats(rng, 300))


@case(classifiers.probability)
def logits(rows, ops, rng, put):
    return ops, put(floats(rng, rows) ** 5)


@case(relations.take, tolerance=0)
def gathering(rows, ops, rng, put):
    shapes = (40,), (40, 1), (40, 7), (40, 2, 3), (40, 11), (40, 3), (40, 5)
    columns = [rng.uniform(0, 2, shape).astype(dtype) for shape in shapes for dtype in TYPES]
    columns += [rng.integers(2**62, size=40), rng.integers(99, size=40).astype(np.int16)]
    assert len(columns) > MOST_MOVES + len(TYPES)
    table = Table({str(i): put(column) for i, column in enumerate(columns)}, put(count(40)))
    return table, put(rng.integers(-40, 40, rows)), put(count(rows))


def grouped(rows, ops, rng, put, shape=(4,), dtype=np.float32):
    """Values with garbage for padding, in groups of which some are empty or do not exist."""
    values = (rng.uniform(-3, 3, (rows + 6, *shape)) ** 9).astype(dtype)
    values[rows:] = np.nan if values.dtype.kind == "f" else 2**30
    values[3:4] = 3e15
    group = np.append(rng.choice([-1, 0, 2, 3, 7, GROUPS], rows + 5), 1)
    group[0] = 2
    real = rows if ops.xp is np else None
    return ops, put(values[:real]), put(group[:real]), put(count(rows)), GROUPS


def aggregation(how, *given, **kind):
    ops, *rest = grouped(*given, **kind)
    return ops, how, *rest


case(relations.mean_by, relations.enclosing, tolerance=0)(grouped)
case(relations.best_by, tolerance=0)(partial(grouped, shape=()))
case(relations.aggregate, tolerance=0)(partial(aggregation, "sum", shape=(3,), dtype=np.float64))
case(relations.aggregate, tolerance=0)(partial(aggregation, "min", shape=(), dtype=np.int64))
case(relations.aggregate, tolerance=0)(partial(aggregation, "max"))


@case(traits.looks_of)
def posed(rows, ops, rng, put):
    (some,) = regions(rows, ops, rng, put)
    columns = {"pose": put(rectangles(rng, rows)), "joins": put(rng.integers(0, 12, rows))}
    return (some.of(some.table.assign(**columns)),)


@case(links._axes, tolerance=1e-4)
def chained(rows, ops, rng, put):
    """Poses with garbage for padding, in chains of which some are empty."""
    rect, weight = rectangles(rng, rows + 6), floats(rng, rows + 6, low=0, high=1)
    rect[rows:] = weight[rows:] = np.nan
    chain = np.append(rng.choice([0, 2, 3, 7], rows + 5), -1)
    columns = {"first": rng.integers(0, rows, GROUPS), "rect": rectangles(rng, GROUPS)}
    chains = Table({name: put(column) for name, column in columns.items()}, put(count(GROUPS)))
    real = rows if ops.xp is np else None
    return ops, put(rect[:real]), put(weight[:real]), put(count(rows)), put(chain[:real]), chains


@case(links._stretched)
def chained_without_weights(*given):
    ops, rect, _, *rest = chained(*given)
    return ops, rect, *rest


@case(strips.Strips._windows)
def windows(rows, ops, rng, put):
    cells = object.__new__(strips.Strips)
    vars(cells).update(
        ops=ops,
        roots=put(floats(rng, 50, strips.ROWS * strips.BINS, low=0)),
        _energy=put(floats(rng, 50, low=0)),
        _down=put(floats(rng, 50, 2 * strips.CELL, low=60, high=190)),
        _along=put(floats(rng, 50, strips.ROWS * strips.CELL, low=0, high=255)),
    )
    return cells, put(rng.integers(0, 50, rows)), strips.HALF_WINDOW


@case(strips.Strips._windows)
def slices(*given):
    return *windows(*given)[:2], 1


@case(characters._tight_boxes)
def outlines(rows, ops, rng, put):
    columns = {"rect": put(rectangles(rng, rows)), "scale": put(2 ** rng.integers(0, 3, rows))}
    outline = put(floats(rng, rows, characters._OUTLINE_POINTS, 2, low=0, high=20))
    table = Table(columns, put(count(rows)))
    parts = SimpleNamespace(xp=ops.xp, table=table, outline=lambda _: (outline, None))
    return parts, put(rectangles(rng, rows))


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize(("function", "arguments", "tolerance"), CASES)
def test_a_form_gives_what_the_array_form_does(
    function, arguments, tolerance, rows, cuda_backend, numpy_backend
):
    agree(function, partial(arguments, rows), cuda_backend, numpy_backend, tolerance)


def test_every_form_has_a_case_and_a_marked_function():
    assert all(hasattr(case.values[0], "__wrapped__") for case in CASES)
    names = sorted({case.values[0].__name__.lstrip("_") for case in CASES})
    assert names == sorted(form.__name__ for form in fused.FORMS)


def test_no_form_declines_what_the_default_model_gives_it(monkeypatch):
    declined = []
    monkeypatch.setattr(fusion.UnsuitableError, "__init__", lambda error: declined.append(error))
    backend = emulated_backend()
    Detector(backend=backend)(np.zeros((20, 20), np.uint8))
    assert not declined
    assert {"move_rows", "gather_sum", "describe_shape", "rectify"} <= set(backend.cupy.kernels)


def test_what_a_form_declines_is_left_to_the_array_form(cuda_backend):
    rect = rectangles(np.random.default_rng(0), 9)

    def calls(xp, put):
        assert isinstance(geometry.bounds(np, rect), np.ndarray)
        return {
            "numbers": geometry.grown(xp, put(rect), 1.0, 2.0),
            "doubles": geometry.extents(xp, put(rect.astype(float)), put(rect[::-1].copy())),
            "broadcast": geometry.extents(xp, put(rect), put(rect[:1])),
        }

    found = fetch(cuda_backend, lambda ops: calls(ops.xp, ops.upload))
    for name, expected in calls(np, np.asarray).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-4, strict=True)


def test_forms_serve_one_thread_and_end_with_their_block():
    seen = []

    @fusion.fusable
    def note():
        seen.append("array")

    with fusion.using({"note": lambda: seen.append("fused")}):
        note()
        (other := Thread(target=note)).start()
        other.join()
    note()
    assert seen == ["fused", "array", "array"]


@pytest.mark.parametrize(
    ("join", "shapes", "axis"),
    [
        ("stack", [(300,)] * 40, 1),
        ("stack", [(1,)] * 3, 0),
        ("stack", [(5,)] * 3, -1),
        ("stack", [(5, 2)] * 11, 1),
        ("concatenate", [(1,), (0,), (2500,)], 0),
        ("concatenate", [(2, 3), (9, 3)], 0),
        ("concatenate", [(9, 300), (9, 0), (9, 1), (9, 7)], -1),
    ],
)
@pytest.mark.parametrize("types", [TYPES[:1], TYPES[::-1], TYPES[:3:2], TYPES[3:], TYPES[5:]])
def test_joins_are_numpys(join, shapes, axis, types, cuda_backend):
    rng = np.random.default_rng(0)
    parts = [rng.uniform(0, 200, s).astype(types[i % len(types)]) for i, s in enumerate(shapes)]

    def job(ops):
        return {"joined": getattr(ops.xp, join)([strided(ops, part) for part in parts], axis=axis)}

    expected = getattr(np, join)(parts, axis=axis)
    np.testing.assert_array_equal(fetch(cuda_backend, job)["joined"], expected, strict=True)


def test_arrays_that_do_not_fit_are_not_joined(cuda_backend):
    with pytest.raises(ValueError, match=r"dimension|shape"):
        cuda_backend.run(lambda ops: ops.xp.stack([ops.xp.zeros(3), ops.xp.zeros(4)], axis=1))
