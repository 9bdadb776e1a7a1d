"""A spring robot of 20 nodes walks for 682 steps under a neural policy, and the VJP by that policy."""
