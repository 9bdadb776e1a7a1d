"""The scene and the loss that every contender shares, in SI units.

A block of 62.5 × 40 × 62.5 mm lies on the floor. A rough ball presses into its top and ploughs an arc.
The loss is ½ |final x − target|², for a target that is the block made flatter.
"""

import numpy as np

COUNTS = (25, 16, 25)
PARTICLES = int(np.prod(COUNTS))
PATH_POINTS = 10
STEPS_PER_POINT = 95
STEPS = PATH_POINTS * STEPS_PER_POINT
DT = 2e-4

CELL = 0.005
DOMAIN_CELLS = 60
LOW = -0.5 * DOMAIN_CELLS * CELL * np.array([1, 0, 1])
HIGH = LOW + DOMAIN_CELLS * CELL
# The grid goes on beyond each wall.
MARGIN = 2
GRID = DOMAIN_CELLS + 2 * MARGIN
ORIGIN = LOW - MARGIN * CELL
# The peers skip a node with less than this share of a particle's mass.
EMPTY_MASS = 1e-12
WALL_FRICTION = 0.9
GRAVITY = (0.0, -9.81, 0.0)

SPACING = CELL / 2
VOLUME = SPACING**3
DENSITY = 1500.0
LAME_MU = 4e4
LAME_LAMBDA = 6e4
YIELD_STRESS = 1.5e3

_SIZE = SPACING * np.array(COUNTS)
_PLACES = np.array(list(np.ndindex(COUNTS))) + np.random.default_rng(0).uniform(0.25, 0.75, (PARTICLES, 3))
START = (SPACING * _PLACES - _SIZE * (0.5, 0, 0.5)).astype(np.float32)
TARGET = (START * (1.5, 1 / 1.5**2, 1.5)).astype(np.float32)

TOOL_RADIUS = 0.24 * float(_SIZE[0])
TOOL_FRICTION = 0.5
TOOL_START = _SIZE * (-0.15, 1, 0) + (0, TOOL_RADIUS, 0)
# A push stops growing at this depth.
DEEPEST = CELL / 2
_ALONG = np.arange(1, PATH_POINTS + 1) / PATH_POINTS
_SHAPE = [_ALONG**2, -np.sin(0.5 * np.pi * _ALONG), np.sin(np.pi * _ALONG**2)]
# How far the ball has moved after each STEPS_PER_POINT steps.
PATH = (_SIZE * (0.2, 0.5, 0.08) * np.transpose(_SHAPE)).astype(np.float32)
