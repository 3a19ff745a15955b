"""Fast text detection in photographs, on CUDA or on the CPU."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpudetect.archives.run import batch
    from gpudetect.backend import BackendError
    from gpudetect.detections import Detections
    from gpudetect.detector import Detector
    from gpudetect.io import ImageError
    from gpudetect.model import ModelError
    from gpudetect.redaction.api import redact, redact_image

__all__ = [
    "BackendError",
    "Detections",
    "Detector",
    "ImageError",
    "ModelError",
    "batch",
    "redact",
    "redact_image",
]

_HOMES = {
    "BackendError": "backend",
    "Detections": "detections",
    "Detector": "detector",
    "ImageError": "io",
    "ModelError": "model",
    "batch": "archives.run",
    "redact": "redaction.api",
    "redact_image": "redaction.api",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
