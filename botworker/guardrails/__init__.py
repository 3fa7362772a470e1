"""Noticing distress, and making sure that it gets a supportive reply."""
