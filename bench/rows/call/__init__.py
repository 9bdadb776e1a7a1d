"""The cost of a small call: one ball bounces once, and the VJP by its start and its restitution."""
