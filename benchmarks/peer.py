"""PP-OCR's text detectors, through RapidOCR and ONNX Runtime on the CPU."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

_WEIGHTS = {
    "PP-OCRv4": ("rapidocr_onnxruntime", "ch_PP-OCRv4_det_infer.onnx"),
    "PP-OCRv6": ("rapidocr", "PP-OCRv6_det_small.onnx"),
}
NAMES = tuple(_WEIGHTS)
USUAL_SIDE = 960
PACKAGES = "onnxruntime", "rapidocr"


def weights(name: str) -> Path | None:
    """A detector's ONNX file, if the package that holds it is installed."""
    package, file = _WEIGHTS[name]
    return Path(spec.origin).parent / "models" / file if (spec := find_spec(package)) else None


class Peer:
    """One detector, which shrinks images to ``longest_side`` if that is given."""

    def __init__(self, name: str, longest_side: int | None = USUAL_SIDE) -> None:
        if find_spec("rapidocr") is None or (path := weights(name)) is None:
            raise SystemExit(
                "The peer is missing: pip install '.[bench]' && "
                "pip install --no-deps rapidocr-onnxruntime"
            )
        from rapidocr import RapidOCR

        settings = {
            "Det.model_path": str(path),
            # A least side of 32 leaves the size alone: the shrinking is done below.
            "Det.limit_type": "min",
            "Det.limit_side_len": 32,
            # Off by default, and the network is faster with it.
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "Global.log_level": "error",
        }
        self._engine, self._longest_side = RapidOCR(params=settings), longest_side

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """(N, 4, 2) boxes of lines."""
        bgr = shrunk(rgb, self._longest_side)
        found = self._engine(bgr, use_det=True, use_cls=False, use_rec=False)
        if (boxes := getattr(found, "boxes", None)) is None:
            return np.zeros((0, 4, 2))
        return np.asarray(boxes, float) * np.divide(rgb.shape[1::-1], bgr.shape[1::-1])

    def tensor(self, rgb: np.ndarray) -> np.ndarray:
        """What `network` takes. The detector must have been called, so that it is loaded."""
        return self._engine.text_det.get_preprocess()(shrunk(rgb, self._longest_side))

    def network(self, tensor: np.ndarray) -> np.ndarray:
        """The network without the work before and after it."""
        return self._engine.text_det.session(tensor)


def shrunk(rgb: np.ndarray, longest_side: int | None) -> np.ndarray:
    """The image in OpenCV's order of colours, and no larger than this."""
    scale = min((longest_side or np.inf) / max(rgb.shape[:2]), 1)
    small = cv2.resize(rgb, None, fx=scale, fy=scale) if scale < 1 else rgb
    return cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
