"""Labelled data sets, and the scoring of detections against them."""
