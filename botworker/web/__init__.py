"""The web app: admin pages, chat and the JSON API."""
