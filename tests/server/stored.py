"""The session in snapshot-v1.bin: a batch with a draw, a current state and a stopped optimisation."""

import numpy as np
from support import free_particle

SCENE = free_particle(
    batch={"mass": {"shape": [2, 1], "uniform": {"low": 1, "high": 2, "seed": 5}}},
    objective=[{"kind": "squared_distance", "output": "x", "target": [0.6, 0.6]}],
    optimizer={
        "method": "adam",
        "learning_rate": 0.1,
        "variables": ["v"],
        "iterations": 30,
        "resample": ["mass"],
    },
)


def make(client):
    session = client.session(SCENE, keep=True)
    session.rollout()
    session.optimize(optimizer={"iterations": 10})
    return session


def assert_same_optimum(resumed, whole, tolerance=0.0):
    assert resumed.iteration == whole.iteration
    seen = ~np.isnan(resumed.losses)
    np.testing.assert_allclose(resumed.losses[seen], whole.losses[seen], rtol=tolerance)
    np.testing.assert_allclose(resumed.best_inputs["v"], whole.best_inputs["v"], rtol=tolerance)
