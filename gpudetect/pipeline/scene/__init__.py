"""The stages of the default model, ``scene``. `pipeline.ScenePipeline` runs them in order."""
