"""Robots from MJCF and URDF files, for the simulator `articulated`. MuJoCo's package parses them."""

from pullback.mujoco._scene import scene

__all__ = ["scene"]
