"""32 soft robots in 2D, or 256 on a GPU: 3,354 MPM particles each, 1,024 steps, and the VJP by policies."""
