"""A soft robot on four legs: 29,952 MPM particles in 3D, 512 steps, and the VJP by its policy."""
