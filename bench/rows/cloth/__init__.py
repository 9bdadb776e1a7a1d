"""A cloth of 32 × 32 nodes swings for 100 implicit steps, and the VJP by each spring's stiffness."""
