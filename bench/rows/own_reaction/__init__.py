"""Gray-Scott on 256 × 256 cells for 500 steps, as a user's program, and the VJP by each feed rate."""
