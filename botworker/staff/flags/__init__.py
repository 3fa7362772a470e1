"""The `watch` activity, and the flags by which it points moderators to messages."""
