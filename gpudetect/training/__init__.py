"""Training: the recipes that build models from photographs with boxes."""
