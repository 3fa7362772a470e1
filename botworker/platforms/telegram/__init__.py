"""Telegram, through its Bot API and long polling."""
