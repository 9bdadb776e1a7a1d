"""A beam of 20,000 tetrahedra sags for 500 steps, as a user's program, and the VJP by each stiffness."""
