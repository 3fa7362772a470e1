"""Where on the outside platforms a bot may speak."""
