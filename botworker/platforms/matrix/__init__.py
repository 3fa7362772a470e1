"""Matrix, with encrypted rooms."""
