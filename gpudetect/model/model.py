"""A model: the settings of the stages, and the classifiers that they name."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from gpudetect.backend.arrays import Network
from gpudetect.model import files
from gpudetect.model.classifiers import MLP, Classifier, Linear
from gpudetect.model.settings import Settings

DEFAULT_MODEL = "scene"
_SHIPPED = Path(__file__).parents[1] / "models"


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

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Model:
        """Read a shipped model by its name, or any model from its file."""
        path = _SHIPPED / f"{model}.npz" if model in shipped_models() else Path(model)
        if not path.is_file():
            names = ", ".join(shipped_models())
            raise ModelError(f"{model}: neither a model file nor a shipped model ({names})")
        try:
            with path.open("rb") as file:
                loaded = cls(*files.read(file))
            if missing := loaded.settings.missing(set(loaded.classifiers)):
                raise ValueError(f"it needs {', '.join(sorted(missing))}")
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        except (files.NewerFormatError, files.TooLargeError) as error:
            raise ModelError(f"{path}: {error}") from None
        except Exception as error:  # A damaged archive or header can raise nearly anything.
            raise ModelError(f"{path}: damaged, or not a gpudetect model ({error})") from error
        return loaded

    def save(self, file: BinaryIO | str | os.PathLike[str]) -> None:
        """Write the model file."""
        files.write(file, self.settings, self.classifiers)

    def fingerprint(self) -> str:
        """A digest of the settings and weights, whatever file they came from."""
        return files.fingerprint(self.settings, self.classifiers)

    def lenient(self, logit: float) -> Model:
        """The model with this much taken off the learned thresholds before a line's score."""
        return replace(self, settings=self.settings.lenient(logit))

    def network(self, name: str) -> Network:
        """The classifier of this name, as the dense layers that a backend runs."""
        if not isinstance(classifier := self.classifiers[name], MLP | Linear):
            raise ModelError(f"the model's {name!r} must be an MLP or linear")
        return classifier.network

    def slice_encoder(self, owner: str) -> Network:
        """The hidden layers of the MLP that describes slices for the classifier ``owner``."""
        if not isinstance(classifier := self.classifiers[f"{owner}.slice_encoder"], MLP):
            raise ModelError(f"the slice encoder of the model's {owner!r} must be an MLP")
        return classifier.hidden_features
