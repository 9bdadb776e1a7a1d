"""4,096 cart-poles swing for 500 steps, as a user's program, and the VJP by every control."""
