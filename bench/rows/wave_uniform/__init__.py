"""The `wave` row with one speed and no damping."""
