"""Models and their files: one ``.npz`` of plain arrays and JSON settings, with no pickle."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpudetect.classifiers import KINDS, Classifier
from gpudetect.describe import DESCRIPTORS
from gpudetect.settings import Learned, Settings
from gpudetect.validate import LINE_DESCRIPTORS

FORMAT_VERSION = 1
DEFAULT_MODEL = "scene"
_SHIPPED = Path(__file__).parent / "models"


class ModelError(ValueError):
    """A model that cannot be found or read."""


def shipped_models() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.stem for path in _SHIPPED.glob("*.npz"))


@dataclass(frozen=True)
class Model:
    """The settings of the stages, and the classifiers that they name."""

    settings: Settings
    classifiers: dict[str, Classifier]

    def check(self) -> None:
        """Raise `ValueError` if the settings name a descriptor or classifier that there is not."""
        settings, needed = self.settings, {"validation"} if self.settings.validation else set()
        unknown = set(settings.validation) - set(LINE_DESCRIPTORS)
        for layer in settings.layers:
            unknown |= set(layer.descriptors) - set(DESCRIPTORS)
            parts = [*layer.descriptors] * layer.late_fusion + ["pose"] * layer.pose
            parts += ["scanner"] * layer.scan
            needed |= {layer.name, *(f"{layer.name}.{part}" for part in parts)}
        if isinstance(settings.group, Learned):
            needed |= {"links", "letters", "text", "text.scanner", "gaps", "edges", "bearing"}
            needed |= {"spaces", "parts", "boxes"}
        if missing := unknown | needed - set(self.classifiers):
            raise ValueError(f"it needs {', '.join(sorted(missing))}")

    def lenient(self, odds: float) -> Model:
        """The model with these log odds taken off the learned thresholds before a line's score."""
        group = self.settings.group
        if not isinstance(group, Learned):
            return self
        layers = tuple(replace(s, threshold=s.threshold - odds) for s in self.settings.layers)
        group = replace(
            group,
            evidence=group.evidence / 2**odds,
            text=group.text - odds / 2,
            word=group.word - odds,
        )
        return replace(self, settings=replace(self.settings, layers=layers, group=group))

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Model:
        """Read a shipped model by its name, or any model from its file."""
        path = _SHIPPED / f"{model}.npz" if model in shipped_models() else Path(model)
        if not path.is_file():
            names = ", ".join(shipped_models())
            raise ModelError(f"{model}: neither a model file nor a shipped model ({names})")
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if (version := header["format"]) <= FORMAT_VERSION:
                    classifiers = {
                        name: _classifier(KINDS[kind], name, arrays)
                        for name, kind in header["classifiers"].items()
                    }
                    loaded = cls(Settings.from_json(header["settings"]), classifiers)
                    loaded.check()
                    return loaded
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        except Exception as error:  # A damaged archive or header can raise nearly anything.
            raise ModelError(f"{path}: damaged, or not a gpudetect model ({error})") from error
        raise ModelError(
            f"{path}: this model has format {version}, and this gpudetect reads up to format "
            f"{FORMAT_VERSION}: upgrade gpudetect"
        )

    def save(self, file: BinaryIO | str | os.PathLike[str]) -> None:
        """Write the model. Arrays that half precision holds exactly are stored in it."""
        kinds = {kind: name for name, kind in KINDS.items()}
        header = {
            "format": FORMAT_VERSION,
            "settings": asdict(self.settings),
            "classifiers": {name: kinds[type(part)] for name, part in self.classifiers.items()},
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        for name, part in self.classifiers.items():
            for field in fields(part):
                array = getattr(part, field.name)
                with np.errstate(over="ignore"):
                    half = array.astype(np.float16)
                arrays[f"{name}/{field.name}"] = half if np.array_equal(half, array) else array
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _classifier(kind: type[Classifier], name: str, arrays: np.lib.npyio.NpzFile) -> Classifier:
    parts = {f.name: arrays[f"{name}/{f.name}"].astype(np.float32) for f in fields(kind)}
    if not all(np.isfinite(part).all() for part in parts.values()):
        raise ValueError(f"{name} has weights that are not finite")
    return kind(**parts)
