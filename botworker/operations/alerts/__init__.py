"""Telling the operator, once, when something goes wrong and when it is over."""
