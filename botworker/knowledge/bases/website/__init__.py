"""Reading a website as a source of a knowledge base."""
