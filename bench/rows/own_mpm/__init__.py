"""The `mpm2d` row's scene and loss, as a user's program."""
