"""Small mpm scenes in SI units."""

import numpy as np

DENSITY = 1000.0
CELL = 0.01


def block(size, corner=None, *, cell=CELL, **inputs):
    """Two particles a cell on each axis, in a room that reaches 0.3 m from the origin."""
    dimensions = len(size)
    corner = -np.array(size) / 2 if corner is None else corner
    axes = [
        low + (np.arange(round(2 * side / cell)) + 0.5) * cell / 2
        for low, side in zip(corner, size, strict=True)
    ]
    x = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, dimensions)
    return points(x, cell=cell, **inputs)


def points(x, *, cell=CELL, **inputs):
    dimensions = np.shape(x)[1]
    gelatin = {"density": DENSITY, "youngs_modulus": 1e5, "poissons_ratio": 0.3}
    return {
        "simulator": "mpm",
        "settings": {"domain": {"low": [-0.3] * dimensions, "high": [0.3] * dimensions, "cell": cell}},
        "inputs": {"x": x, "volume": (cell / 2) ** dimensions} | gelatin | inputs,
    }


def lasting(scene, duration=None, **settings):
    settings |= {} if duration is None else {"duration": duration}
    return scene | {"settings": scene["settings"] | settings}
