"""The Celery app and its thin tasks. `celery -A tasks` finds the app here."""

from tasks.application import app

__all__ = ["app"]
