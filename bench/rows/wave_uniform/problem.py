"""What differs from the `wave` row's problem."""

from rows.wave.problem import MEAN_SPEED, Medium

MEDIUM = Medium(MEAN_SPEED, damping=0.0)
