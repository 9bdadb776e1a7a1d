"""Gymnasium's half-cheetah on the ground. The rows ant and humanoid share this code."""
