"""Managing bots."""
