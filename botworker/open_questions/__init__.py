"""Answering the questions in a channel that no person has answered."""
