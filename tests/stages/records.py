"""Records and networks built by hand, and rigid motions of rectangles."""

import numpy as np
import shapely
from shapely import affinity

from gpudetect.backend.arrays import Network


def records(dtype, **fields):
    """Records that are zero but for these fields. A list has a value for each, a number for all."""
    out = np.zeros(max(len(value) for value in fields.values() if np.ndim(value)), dtype)
    for name, value in fields.items():
        out[name] = value if np.size(value) else 0
    return out


def rect(x, y, length, height, degrees=0):
    return x, y, length, height, np.cos(np.radians(degrees)), np.sin(np.radians(degrees))


def moved(rects, degrees, shift=(0, 0)):
    """(N, 6) rectangles turned about the origin, clockwise on the screen, and then shifted."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rects, turn = np.asarray(rects), np.array([[cos, sin], [-sin, cos]])
    return np.hstack([rects[:, :2] @ turn + shift, rects[:, 2:4], rects[:, 4:] @ turn])


def polygon(row):
    x, y, length, height, cos, sin = map(float, row)
    box = shapely.box(-length / 2, -height / 2, length / 2, height / 2)
    return affinity.affine_transform(box, [cos, -sin, sin, cos, x, y])


def linear(inputs, bias, weights=()):
    """A network that gives ``bias``, plus its inputs times some weights, given by their columns."""
    layer = np.zeros((inputs + 1, np.size(bias)), np.float32)
    layer[-1] = bias
    for column, weight in dict(weights).items():
        layer[column] = weight
    return Network((layer,))


def assert_close(found, expected, atol=1e-3):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=0)
