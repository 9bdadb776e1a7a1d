"""The channel to a server, and arrays on it."""
