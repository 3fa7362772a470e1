"""Turns Postgres notifications into Celery tasks. It never calls a model."""
