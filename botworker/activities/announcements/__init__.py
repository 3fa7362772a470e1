"""Posting what happens elsewhere: the events of webhooks, and the items of feeds."""
