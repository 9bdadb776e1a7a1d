"""The colour of each particle of `mpm`, from its material and its muscle."""

from collections.abc import Mapping

import numpy as np

from pullback._base.types import Array
from pullback.plot._canvas import PLAIN

_LIQUID, _PLASTICINE, _SAND, _SNOW = 0, 3, 4, 5
_BLUE, _GREEN = "tab:blue", "#4fae7b"
_MUSCLES = np.array(["tab:orange", "tab:green", "tab:red", "tab:purple", "tab:brown", "tab:pink"])
# Grains differ in tone, so that their flow shows.
_TONES = {
    _LIQUID: [_BLUE],
    _PLASTICINE: ["#d9603f"],
    _SAND: ["#e0b96e", "#d3a95c", "#e9c886"],
    _SNOW: ["#c6e2fa", "#b5d7f5", "#d3e9fc"],
}


def material_colors(inputs: Mapping[str, Array], count: int) -> Array:
    material = np.broadcast_to(inputs.get("material", 1), count)
    muscle = np.broadcast_to(inputs.get("actuator", -1), count)
    colors = np.full(count, _elastic(material, muscle))
    grain = np.random.default_rng(0).integers(0, 60, count)
    for kind, tones in _TONES.items():
        colors = np.where(material == kind, np.take(tones, grain, mode="wrap"), colors)
    return np.where((muscle >= 0) & (material != _LIQUID), _MUSCLES[muscle % len(_MUSCLES)], colors)


def _elastic(material: Array, muscle: Array) -> str:
    """Rubber has no colour of its own, so it takes one that nothing beside it has."""
    if (muscle >= 0).any():
        return PLAIN
    if (material >= _PLASTICINE).any():
        return _GREEN
    return PLAIN if (material == _LIQUID).any() else _BLUE
