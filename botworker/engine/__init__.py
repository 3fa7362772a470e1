"""A turn, from its event to its end. docs/architecture.md has the diagram of its states."""
