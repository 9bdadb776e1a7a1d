"""A ball kneads 10,000 particles of plasticine on a grid of 64³ for 950 steps, and the VJP by its path."""
