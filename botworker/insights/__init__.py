"""How a bot is doing: what members think of its answers, and what became of their questions."""
