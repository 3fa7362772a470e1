"""Handovers: a bot calls for a person, and keeps quiet while they take over."""
