"""The built-in steps. They use the same interface as custom ones."""
