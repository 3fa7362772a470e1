"""Speed and memory, measured on `botworker up` with a fake model."""
