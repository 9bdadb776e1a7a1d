"""A batch of 1,024 cart-poles in `hybrid`, and the VJP by each one's four gains."""
