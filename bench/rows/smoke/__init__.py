"""A chequerboard of smoke swirls on a 110 × 110 grid for 100 steps, and the VJP by its initial velocity."""
