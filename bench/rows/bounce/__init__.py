"""1,024 particles bounce over 24 bumps, and the VJP by all 72 terrain inputs."""
