"""Measurements of accuracy and speed. Run each in the checkout: ``python -m benchmarks.NAME``."""
