"""Chats whose reply goes back in the HTTP response: OpenAI clients, and the website widget."""
