"""Where CuPy differs from NumPy: what it lacks, and what waits."""

import inspect
from functools import cache, reduce
from importlib import import_module
from importlib.util import find_spec

import numpy as np

ALWAYS_WAIT = {
    *("nonzero", "flatnonzero", "argwhere", "compress", "extract", "place", "trim_zeros"),
    *("unique", "unique_all", "unique_counts", "unique_inverse", "unique_values", "delete"),
    *("intersect1d", "setdiff1d", "setxor1d", "union1d", "bincount", "interp", "average"),
    *("histogram", "histogram2d", "histogramdd", "nanmin", "nanmax", "nanargmin", "nanargmax"),
    *("percentile", "quantile", "unravel_index", "ravel_multi_index", "asarray_chkfinite"),
}
"""These size their result from the data, or look at it to check it."""

SIZED_BY_HOST = {"arange", "linspace", "eye", "zeros", "ones", "empty", "reshape", "tile"}
"""A device array among their sizes would have to be fetched."""

IN_PLACE = {
    *("iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "ilshift", "irshift"),
    *("iand", "ior", "ixor", "_scatter", "fill", "copyto"),
}
MAY_BE_VIEWS = {"reshape", "ravel", "transpose", "swapaxes", "asarray", "ascontiguousarray"}

UFUNC_OPTIONS = {"out", "dtype", "casting"}
REDUCTIONS = {"sum", "prod", "min", "max", "mean", "any", "all", "amin", "amax"}


@cache
def real_cupy():
    """CuPy, which imports without a driver, or None if it is not installed."""
    return import_module("cupy") if find_spec("cupy") else None


def lookup(root, path):
    return reduce(getattr, path.split("."), root)


def check_call(path, function, args, options):
    """Raise as CuPy would for arguments that only NumPy takes."""
    name = path.rpartition(".")[2]
    if isinstance(function, np.ufunc) and name != "matmul" and options.keys() - UFUNC_OPTIONS:
        raise TypeError(f"CuPy's {name} takes only {sorted(UFUNC_OPTIONS)} as keywords")
    if name in REDUCTIONS and options.keys() & {"initial", "where"}:
        raise TypeError(f"CuPy's {name} takes neither initial nor where")
    if name in ("packbits", "unpackbits") and (len(args) > 1 or options.get("axis") is not None):
        raise NotImplementedError(f"CuPy's {name} takes no axis")
    if signature := _signature(path):
        signature.bind(*args, **options)


def waits(name, args, is_on_device):
    """Whether a call makes the host wait for the device."""
    if name in SIZED_BY_HOST:
        return any(map(is_on_device, args[name in ("reshape", "tile") :]))
    if name == "repeat":
        return any(map(is_on_device, args[1:]))
    return name in ALWAYS_WAIT or (name == "where" and len(args) == 1)


@cache
def _signature(path):
    if real_cupy() is None or path == "operator":
        return None
    try:
        return inspect.signature(lookup(real_cupy(), path))
    except ValueError:
        return None
