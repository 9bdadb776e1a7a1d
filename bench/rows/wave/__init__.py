"""Damped waves cross a 256 × 256 field of varied speed for 256 steps, and the VJP by its initial height."""
