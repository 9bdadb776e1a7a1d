"""256 of the `robot` row's robots, or 16,384 on a GPU, each with a policy of its own."""
