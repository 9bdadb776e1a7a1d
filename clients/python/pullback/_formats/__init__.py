"""Files that need no server."""
