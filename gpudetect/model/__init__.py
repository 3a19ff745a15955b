"""Models: the settings of the stages, the trained classifiers, and their files."""

from gpudetect.model.model import DEFAULT_MODEL, Model, ModelError, shipped_models

__all__ = ["DEFAULT_MODEL", "Model", "ModelError", "shipped_models"]
