"""Bots: what they are, and how operators create and change them."""
