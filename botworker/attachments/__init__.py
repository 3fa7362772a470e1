"""The files that members send with their messages."""
