"""The stages from pixels to boxes. `scene` and `papers` hold what only their own models do."""
