"""256 of the `robot` row's robots, each with a policy of its own."""
