"""``gpudetect info``."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Mapping
from typing import Annotated

from typer import Exit, Option

from gpudetect.backend import choose
from gpudetect.backend.protocol import Backend, BackendError
from gpudetect.backend.selection import first_line
from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say

_SAME_WITHIN = 0.5
"""Pixels, at every corner."""
_PACKAGES = re.compile(
    r"gpudetect|numpy|scipy|numba|scikit-learn|pillow(.heif)?|opencv.*|cupy.*", re.IGNORECASE
)


def info(
    backend: options.Backend = "auto",
    as_json: options.Json = False,
    check: Annotated[
        bool,
        Option("--check", help="Also compare the GPU's boxes with the CPU's on the demo picture."),
    ] = False,
) -> None:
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
        agreement = _compare(chosen, reason) if check else {}
        print(
            json.dumps(facts | {"versions": versions} | ({"check": agreement} if check else {})),
            flush=True,
        )
    else:
        _print({name.replace("_", " "): value for name, value in facts.items()} | versions)
        agreement = _compare(chosen, reason) if check else {}
        _print(
            {
                f"check {name}": "{same} of {boxes} boxes are the CPU's".format(**counts)
                for name, counts in agreement.items()
            }
        )
    if wrong := [name for name, counts in agreement.items() if counts["same"] < counts["boxes"]]:
        say(f"the GPU's boxes differ from the CPU's for {', '.join(wrong)}: use --backend numpy")
        raise Exit(INPUT_FAILED)


def _print(rows: Mapping[str, object]) -> None:
    for name, value in rows.items():
        shown = ", ".join(value) if isinstance(value, list) else value
        print(f"{name:<{max(map(len, rows))}}  {shown}", flush=True)


def _compare(gpu: Backend, reason: str) -> dict[str, dict[str, int]]:
    """For each model, the demo's lines, words and characters, and how many both backends find."""
    import numpy as np

    from gpudetect.demo import sample
    from gpudetect.detector import Detector
    from gpudetect.model import shipped_models

    if gpu.name != "cuda":
        raise BackendError(f"--check needs a GPU, and the CPU is in use: {reason}")
    image, agreement = sample()[0], {}
    for model in shipped_models():
        try:
            found = Detector(model, gpu).levels(image)
        except Exception as error:  # CuPy and its loaders have no common class of error.
            raise BackendError(f"the GPU cannot run {model}: {first_line(error)}") from error
        if gpu.name != "cuda":  # `auto` has logged why.
            raise BackendError(f"the GPU cannot run {model}")
        counts = agreement[model] = {"same": 0, "boxes": 0}
        for level, expected in Detector(model, "numpy").levels(image).items():
            gaps = np.abs(found[level].quads[:, None] - expected.quads).max(axis=(2, 3))
            counts["same"] += int((gaps <= _SAME_WITHIN).any(axis=0).sum())
            counts["boxes"] += max(gaps.shape)
    return agreement
