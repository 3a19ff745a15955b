"""Rendering the pages of a PDF, and writing pictures as a PDF."""
