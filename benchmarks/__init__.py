"""Measurements of accuracy and speed. Run each from the checkout as ``python -m benchmarks.NAME``."""
