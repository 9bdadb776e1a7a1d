"""A stepped scene and an event-driven one, with the inputs to check."""

import numpy as np

STEPPED = {
    "simulator": "mpm",
    "settings": {"grid": 16, "dt": 2e-3, "steps": 12},
    "inputs": {
        "x": [[0.45, 0.5], [0.5, 0.52], [0.48, 0.46]],
        "v": [[1, 0.2], [-0.5, 0], [0.1, 0.7]],
        "lame_mu": 10,
        "lame_lambda": 10,
        "gravity": [0, -10],
    },
    "outputs": ["x", "v"],
    "frames": [6, 12],
}
EVENTS = {
    "simulator": "bounce",
    "settings": {"steps": 2, "dt": 0.6},
    "inputs": {
        "x": [[0, 1.25], [0.3, 0.8]],
        "v": [0.4, 0],
        "restitution": 0.7,
        "gravity": [0, -10],
        "bump_height": [0.1],
        "bump_center": [[0.3]],
        "bump_width": [0.4],
    },
    "frames": [1, 2],
}
CHECKED = [(STEPPED, ["x", "v", "lame_mu", "gravity"]), (EVENTS, ["x", "v", "restitution", "bump_height"])]


def values(scene, names):
    return [np.array(scene["inputs"][name], float) for name in names]
