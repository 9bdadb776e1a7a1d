"""The scene and the loss that every contender shares.

Each cart balances its pole by linear feedback. The loss is the mean of a running cost, which is a state.
"""

import numpy as np

CARTS = 1024
DURATION = 5.0
CART_MASS = 1.0
POLE_MASS = 0.1
HALF_LENGTH = 0.5
GRAVITY = 9.8
PUSH_COST = 0.01

# Of each solver's step, both relative and absolute.
STEP_TOLERANCE = 1e-8
# The solvers choose different steps, so they agree only as well as each is right.
TOLERANCE = 1e-6

_RANDOM = np.random.default_rng(0)
INITIAL_ANGLE = _RANDOM.uniform(-0.4, 0.4, CARTS)
# On the cart's position and speed, and the pole's angle and spin.
GAINS = np.array([1.0, 2.3, 32.0, 8.2]) * _RANDOM.uniform(0.8, 1.2, (CARTS, 4))
