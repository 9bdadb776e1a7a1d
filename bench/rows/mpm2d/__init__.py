"""An elastic square falls and bounces: 6,400 MPM particles, 1,024 steps, and the VJP by its velocity."""
