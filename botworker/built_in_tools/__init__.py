"""The tools that come with botworker. They use the same interface as any other."""
