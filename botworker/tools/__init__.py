"""What a model can call: Python tools, and the tools of MCP servers."""
