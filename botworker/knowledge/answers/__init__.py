"""Answers that people have given, which a base keeps beside its documents."""
