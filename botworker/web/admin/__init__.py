"""Turns, costs, status, users and rooms."""
