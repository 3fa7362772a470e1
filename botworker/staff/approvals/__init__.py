"""Approvals: a call of a tool that runs only after a person's yes."""
