"""The cost of a large call: a million float64 values go in, and the same come out."""
