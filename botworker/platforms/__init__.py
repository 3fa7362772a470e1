"""Where bots chat: what all outside platforms share, and one folder for each platform."""
