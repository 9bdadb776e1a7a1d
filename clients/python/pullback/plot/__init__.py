"""Pictures of results. They need the extra `pullback[plot]`, which is imported only when one is drawn."""

from pullback.plot._animation import animation
from pullback.plot._bodies import bodies
from pullback.plot._draw import draw
from pullback.plot._electric import electric
from pullback.plot._field import field
from pullback.plot._landscape import landscape
from pullback.plot._loss import loss
from pullback.plot._norms import adjoint_norms
from pullback.plot._paths import balls, terrain
from pullback.plot._picture import Picture
from pullback.plot._rigid import rigid
from pullback.plot._robot import robot
from pullback.plot._springs import springs
from pullback.plot._states import states

__all__ = [
    "Picture",
    "adjoint_norms",
    "animation",
    "balls",
    "bodies",
    "draw",
    "electric",
    "field",
    "landscape",
    "loss",
    "rigid",
    "robot",
    "springs",
    "states",
    "terrain",
]
