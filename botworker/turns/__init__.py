"""Turns: one bot's handling of one event.

waiting ─► ready ─► queued ─► running ─► done
             ▲        │          │
             └────────┴──────────┘   task lost, lease expired, or postponed
"""
