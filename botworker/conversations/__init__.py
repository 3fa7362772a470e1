"""Conversations that remember, on any platform."""
