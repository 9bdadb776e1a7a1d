"""The scene and the loss that every contender shares.

The loss is the mean over the carts of a running cost, of the pole's depth, the cart's distance and the push.
"""

import numpy as np

CARTS = 4096
STEPS = 500
DT = 0.01
CART_MASS = 1.0
POLE_MASS = 0.1
HALF_LENGTH = 0.5
GRAVITY = 9.8

_RANDOM = np.random.default_rng(0)
# The poles hang and swing. Near the top, rounding would decide which way one falls.
INITIAL_ANGLE = (np.pi + _RANDOM.uniform(-1, 1, CARTS)).astype(np.float32)
CONTROLS = _RANDOM.uniform(-5, 5, (STEPS, CARTS)).astype(np.float32)
