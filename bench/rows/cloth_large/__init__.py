"""The `cloth` row's cloth, with 100 × 100 nodes."""

SIDE = 100
