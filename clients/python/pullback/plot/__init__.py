"""Pictures of results. They need the extra `pullback[plot]`, which is imported only when one is drawn."""

from pullback.plot._animation import animation
from pullback.plot._loss import loss

__all__ = ["animation", "loss"]
