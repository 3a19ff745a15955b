"""Readers of label and result files, one module for each family of formats."""
