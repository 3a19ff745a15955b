"""The fused forms of the functions that are `gpudetect.fusion.fusable`.

Each takes the device, and then the parameters of the function whose name it has, less any
leading underscore.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.fused import features, geometry, group, relations

FORMS: tuple[Callable[..., Any], ...] = (
    *features.FORMS,
    *geometry.FORMS,
    *group.FORMS,
    *relations.FORMS,
)


def forms_on(device: Device) -> dict[str, Callable[..., Any]]:
    """What `gpudetect.fusion.using` takes."""
    return {form.__name__: partial(form, device) for form in FORMS}
