"""Indexes of documents, and finding the passages that answer a question."""
