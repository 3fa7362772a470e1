"""Typed settings, and the starter bots."""
