"""Watching over a running installation."""
