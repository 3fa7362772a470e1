"""Activities decide when a bot speaks, and build the context that it speaks from."""
