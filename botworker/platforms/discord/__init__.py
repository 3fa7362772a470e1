"""Discord. Every process may load `platform`; only the gateway loads the rest, and discord.py."""
