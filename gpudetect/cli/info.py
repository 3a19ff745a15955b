"""``gpudetect info``."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import numpy as np
from typer import Exit, Option

from gpudetect.backend import choose
from gpudetect.backend.messages import first_line
from gpudetect.backend.protocol import Backend, BackendError
from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, say

_SAME_WITHIN = 0.5
"""Two boxes are the same if no corner is further off than this many pixels."""
_PACKAGES = re.compile(
    r"gpudetect|numpy|scipy|numba|scikit-learn|pillow(.heif)?|opencv.*|cupy.*", re.IGNORECASE
)


class Agreement(NamedTuple):
    """How many boxes are the ``same`` on both backends, of the ``boxes`` of the one with more."""

    same: int
    boxes: int


def info(
    backend: options.Backend = "auto",
    as_json: options.Json = False,
    check: Annotated[
        bool,
        Option("--check", help="Also compare the GPU's boxes with the CPU's on the demo picture."),
    ] = False,
) -> None:
    """Show the backend and why it was chosen, the device, the models and the versions."""
    from gpudetect.model import DEFAULT_MODEL, shipped_models

    chosen, reason = choose(backend)
    facts: dict[str, object] = {
        "backend": chosen.name,
        "why": reason,
        "device": chosen.describe(),
        "models": shipped_models(),
        "default_model": DEFAULT_MODEL,
    }
    if not as_json:  # First, as the check takes a while and may fail.
        _print({name.replace("_", " "): value for name, value in facts.items()} | _versions())
    if check and chosen.name != "cuda":
        raise BackendError(f"--check needs a GPU, and the CPU is in use: {reason}")
    checked = {model: _compare(model, chosen) for model in shipped_models()} if check else {}

    if as_json:
        facts["versions"] = _versions()
        if check:
            facts["check"] = {model: each._asdict() for model, each in checked.items()}
        print(json.dumps(facts), flush=True)
    else:
        sentence = "{0.same} of {0.boxes} boxes are the CPU's"
        _print({f"check {model}": sentence.format(each) for model, each in checked.items()})
    if wrong := [model for model, each in checked.items() if each.same < each.boxes]:
        say(f"the GPU's boxes differ from the CPU's for {', '.join(wrong)}: use --backend numpy")
        raise Exit(INPUT_FAILED)


def _versions() -> dict[str, str]:
    from importlib.metadata import distributions

    installed = {package.name or "": package for package in distributions()}
    names = sorted(filter(_PACKAGES.fullmatch, installed), key=str.lower)
    return {"python": platform.python_version()} | {name: installed[name].version for name in names}


def _print(rows: Mapping[str, object]) -> None:
    for name, value in rows.items():
        shown = ", ".join(value) if isinstance(value, list) else value
        print(f"{name:<{max(map(len, rows))}}  {shown}", flush=True)


def _compare(model: str, gpu: Backend) -> Agreement:
    """One model's lines, words and characters in the demo picture, on the GPU and on the CPU."""
    from gpudetect.demo import sample
    from gpudetect.detector import Detector

    image = sample()[0]
    try:
        found = Detector(model, gpu).levels(image)
    except Exception as error:  # CuPy and its loaders have no common class of error.
        raise BackendError(f"the GPU cannot run {model}: {first_line(error)}") from error
    if gpu.name != "cuda":  # `auto` has given way to the CPU, and logged why.
        raise BackendError(f"the GPU cannot run {model}")
    same = boxes = 0
    for level, expected in Detector(model, "numpy").levels(image).items():
        gaps = np.abs(found[level].quads[:, None] - expected.quads).max(axis=(2, 3))
        close = gaps <= _SAME_WITHIN
        same += min(int(close.any(axis=0).sum()), int(close.any(axis=1).sum()))
        boxes += max(gaps.shape)
    return Agreement(same, boxes)
