"""The types that every other part uses."""
