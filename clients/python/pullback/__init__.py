"""The client of Pullback, which serves differentiable physics over gRPC."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from pullback import plot
from pullback._api.client import Client, connect
from pullback._api.local import LocalClient, local
from pullback._api.session import Session
from pullback._api.sweep_command import sweep
from pullback._base.errors import (
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    SimulationError,
    StaleVersionError,
    UnauthenticatedError,
    UnavailableError,
)
from pullback._base.optimizer_state import Optimization
from pullback._base.report import Report, SimulationWarning
from pullback._base.results import Derivatives, Evaluation, Jacobians
from pullback._calls.check import GradientCheck, GradientComparison
from pullback._calls.drive import Drive
from pullback._calls.frames import Frame, FrameStream
from pullback._calls.run import Run
from pullback._calls.sweep import Sweep
from pullback._formats.documents import load_inputs, load_scene
from pullback._formats.load import load
from pullback._formats.save import save
from pullback._formats.sweep_folder import load_sweep

__all__ = [
    "Client",
    "DeadlineExceededError",
    "Derivatives",
    "Drive",
    "Error",
    "Evaluation",
    "FailedPreconditionError",
    "Frame",
    "FrameStream",
    "GradientCheck",
    "GradientComparison",
    "InvalidArgumentError",
    "Jacobians",
    "LocalClient",
    "NotFoundError",
    "Optimization",
    "Report",
    "ResourceExhaustedError",
    "Run",
    "Session",
    "SimulationError",
    "SimulationWarning",
    "StaleVersionError",
    "Sweep",
    "UnauthenticatedError",
    "UnavailableError",
    "connect",
    "load",
    "load_inputs",
    "load_scene",
    "load_sweep",
    "local",
    "plot",
    "save",
    "sweep",
]

if TYPE_CHECKING:
    from pullback import jax as jax
    from pullback import mujoco as mujoco
    from pullback import tesseract as tesseract
    from pullback import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """An adapter imports its framework, so each waits until it is used."""
        if name in ("jax", "mujoco", "tesseract", "torch"):
            return importlib.import_module(f"pullback.{name}")
        raise AttributeError(f"module 'pullback' has no attribute '{name}'")
