"""Transports read history from a chat platform and deliver to it."""
