"""Reading files safely: which paths may be read, and one reader for each format."""
