"""Running botworker's processes, and the services that it brings along."""
