"""A particle that drops onto flat ground and bounces once, and its closed form."""

import numpy as np

G, TIME = 10.0, 0.8


def scene(**keys):
    return {
        "simulator": "bounce",
        "settings": {"steps": 1, "dt": TIME},
        "inputs": {"x": [[0, 1.25]], "restitution": 0.8, "gravity": [0, -G]},
        **keys,
    }


def height(start, restitution, time=TIME):
    fall = np.sqrt(2 * np.asarray(start) / G)
    return np.asarray(restitution) * G * fall * (time - fall) - G / 2 * (time - fall) ** 2


def by_restitution(start, time=TIME):
    fall = np.sqrt(2 * np.asarray(start) / G)
    return G * fall * (time - fall)


def by_start(start, restitution, time=TIME):
    fall = np.sqrt(2 * np.asarray(start) / G)
    return (np.asarray(restitution) * (time - 2 * fall) + time - fall) / fall
