"""The chat in our own database, or in a BinktermPHP board's. It needs no gateway."""
