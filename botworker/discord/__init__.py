"""Discord. Workers use `store` and `splitting`; only the gateway process imports discord.py."""
