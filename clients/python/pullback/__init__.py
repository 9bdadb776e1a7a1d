"""The client of Pullback, which serves differentiable physics over gRPC."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from pullback import plot
from pullback._check import GradientCheck, GradientComparison
from pullback._client import Client, connect
from pullback._drive import Drive
from pullback._errors import (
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
from pullback._files import load_inputs, load_scene
from pullback._frames import Frame, FrameStream
from pullback._local import LocalClient, local
from pullback._report import Report, SimulationWarning
from pullback._results import Derivatives, Evaluation, Jacobians, Optimization
from pullback._run import Run
from pullback._save import save
from pullback._session import Session
from pullback._sweep import load_sweep
from pullback._tensor_file import load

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
]

if TYPE_CHECKING:
    from pullback import jax as jax
    from pullback import tesseract as tesseract
    from pullback import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """An adapter imports its framework, so each waits until it is used."""
        if name in ("jax", "tesseract", "torch"):
            return importlib.import_module(f"pullback.{name}")
        raise AttributeError(f"module 'pullback' has no attribute '{name}'")
