"""Reading files safely: which paths may be read, and the text of a PDF."""
