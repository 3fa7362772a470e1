"""Choosing a model, and calling it through its provider's SDK."""
