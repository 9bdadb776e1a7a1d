"""Robots from MJCF and URDF files, for the simulator `articulated`. MuJoCo's package parses them."""

from pullback.mujoco._linearize import Linearization, linearize
from pullback.mujoco._scene import scene
from pullback.mujoco._viewer import play

__all__ = ["Linearization", "linearize", "play", "scene"]
