"""Random arguments for fused forms, and the comparison of a form with its array form."""

import inspect
from types import SimpleNamespace

import numpy as np

from gpudetect.backend.cuda.fused import forms_on
from gpudetect.backend.protocol import BRIGHT, DARK, REGION_COLUMNS
from gpudetect.table import Table
from tests.backend.helpers import fetch


def floats(rng, *shape, low=-3, high=3):
    return rng.uniform(low, high, shape).astype(np.float32)


def rectangles(rng, rows):
    angle = floats(rng, rows)
    centres, sizes = floats(rng, 2, rows, low=-9, high=40), floats(rng, 2, rows, low=0.5, high=60)
    return np.stack([*centres, *sizes, np.cos(angle), np.sin(angle)], axis=1)


def count(rows):
    return np.array([rows], np.int32)


def measurements(rng, rows):
    """Columns of regions, with the moments of a few pixels far from the origin."""
    columns = {name: rng.integers(0, 40, rows) for name in REGION_COLUMNS}
    x, y = rng.integers(0, 30, (2, rows, 9)) + rng.integers(0, 9000, (2, rows, 1))
    sums = {"x": x, "y": y, "xx": x * x, "xy": x * y, "yy": y * y}
    columns |= {f"sum_{name}": values.sum(axis=1) for name, values in sums.items()}
    columns |= {"x0": x.min(1), "x1": x.max(1) + 1, "y0": y.min(1), "y1": y.max(1) + 1}
    columns |= {"area": np.full(rows, 9), "scale": 2 ** rng.integers(0, 3, rows)}
    columns |= {"plane": rng.integers(0, 6, rows), "polarity": rng.choice([DARK, BRIGHT], rows)}
    for column in columns.values():
        column[5:6] = 0  # as in padding
    return columns


def pyramid(ops, put):
    """The facts of two channels of three levels."""
    plane = np.arange(6)
    facts = {"channel": plane // 3, "scale": 2 ** (plane % 3), "first": plane // 3 * 3}
    facts["last"] = facts["first"] + 2
    return SimpleNamespace(ops=ops, facts={name: put(fact) for name, fact in facts.items()})


def strided(ops, array):
    """The array as a view that is contiguous in no direction."""
    if ops.xp is np:
        return array.copy()
    return ops.upload(np.stack([np.ones_like(array), array], axis=-1))[..., 1]


def agree(function, arguments, cuda_backend, numpy_backend, tolerance):
    """Call the form itself, which thus cannot leave the work to the array form unnoticed.

    ``arguments(ops, rng, put)`` makes the function's, where ``put`` gives the backend an array.
    """
    form = forms_on(cuda_backend.device)[function.__name__.lstrip("_")]

    def results(backend, call):
        def job(ops):
            given = arguments(ops, np.random.default_rng(7), lambda array: strided(ops, array))
            return _named(call(*given))

        return fetch(backend, job)

    found, expected = results(cuda_backend, form), results(numpy_backend, inspect.unwrap(function))
    assert list(found) == list(expected)
    for name, array in expected.items():
        options = {"rtol": tolerance if array.dtype.kind == "f" else 0, "atol": tolerance}
        np.testing.assert_allclose(found[name], array, **options, err_msg=name, strict=True)
        assert tolerance or (found[name] == array).all()


def _named(result):
    if isinstance(result, Table):
        return dict(result.columns)
    if isinstance(result, tuple):
        return {f"{i} {n}": x for i, part in enumerate(result) for n, x in _named(part).items()}
    return {"result": result}
