"""``gpudetect info``."""

from __future__ import annotations

import json
import platform
import re

from gpudetect.backend import choose
from gpudetect.cli import options

_PACKAGES = re.compile(
    r"gpudetect|numpy|scipy|numba|scikit-learn|pillow(.heif)?|opencv.*|cupy.*", re.IGNORECASE
)


def info(backend: options.Backend = "auto", as_json: options.Json = False) -> None:
    """Show the backend and why it was chosen, the device, the models and the versions."""
    from importlib.metadata import distributions

    from gpudetect.model import DEFAULT_MODEL, shipped_models

    chosen, reason = choose(backend)
    installed = {package.name or "": package for package in distributions()}
    names = sorted(filter(_PACKAGES.fullmatch, installed), key=str.lower)
    facts = {
        "backend": chosen.name,
        "why": reason,
        "device": chosen.describe(),
        "models": shipped_models(),
        "default_model": DEFAULT_MODEL,
    }
    versions = {"python": platform.python_version()} | {n: installed[n].version for n in names}
    if as_json:
        print(json.dumps(facts | {"versions": versions}), flush=True)
        return
    rows = {name.replace("_", " "): value for name, value in facts.items()} | versions
    for name, value in rows.items():
        shown = ", ".join(value) if isinstance(value, list) else value
        print(f"{name:<{max(map(len, rows))}}  {shown}", flush=True)
