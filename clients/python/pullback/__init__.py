"""The client of Pullback, which serves differentiable physics over gRPC."""

from pullback import plot
from pullback._check import GradientCheck, GradientComparison
from pullback._client import Client, connect
from pullback._drive import Drive
from pullback._errors import Error
from pullback._files import load_inputs, load_scene
from pullback._local import LocalClient, local
from pullback._report import Report, SimulationWarning
from pullback._results import Derivatives, Evaluation, Optimization
from pullback._run import Run
from pullback._save import save
from pullback._session import Session
from pullback._tensor_file import load

__all__ = [
    "Client",
    "Derivatives",
    "Drive",
    "Error",
    "Evaluation",
    "GradientCheck",
    "GradientComparison",
    "LocalClient",
    "Optimization",
    "Report",
    "Run",
    "Session",
    "SimulationWarning",
    "connect",
    "load",
    "load_inputs",
    "load_scene",
    "local",
    "plot",
    "save",
]
