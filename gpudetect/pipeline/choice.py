"""The one place where a model chooses its pipeline."""

from __future__ import annotations

from gpudetect.model import Model
from gpudetect.model.settings import PaperSettings, SceneSettings
from gpudetect.pipeline.base import Pipeline
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.pipeline.scene.pipeline import ScenePipeline

_PIPELINES: dict[type, type[Pipeline]] = {
    SceneSettings: ScenePipeline,
    PaperSettings: PaperPipeline,
}


def pipeline_for(model: Model) -> type[Pipeline]:
    """The class of pipeline that runs a model."""
    return _PIPELINES[type(model.settings)]
