"""Grouping of letters into words and lines."""
