"""A module for each kind of call, and what they share."""
