"""Checking for the optional packages that archives need."""

from __future__ import annotations

from importlib.util import find_spec

_PACKAGES = {
    "dask": ("aiohttp", "distributed", "cryptography", "fsspec", "locket"),
    "parquet": ("pyarrow",),
    "s3": ("s3fs",),
}


def require(extra: str, purpose: str) -> None:
    """Raise `ImportError`, with the command to install it, if an extra of gpudetect is missing."""
    if not all(map(find_spec, _PACKAGES[extra])):
        raise ImportError(
            f"{purpose} needs gpudetect's extra {extra}: in its clone, run pip install '.[{extra}]'"
        )
