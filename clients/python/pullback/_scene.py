"""A user's scene: what to simulate, and the defaults that it gives to the calls."""

import contextlib
import copy
import os
from collections.abc import Iterable, Mapping
from typing import Any

from pullback._document import Document
from pullback._encoding import check_keys, fill, non_empty
from pullback._errors import Error, invalid
from pullback._files import read_scene
from pullback._program import read_model
from pullback._scene_names import Speller
from pullback._spelling import lower_keys
from pullback._tensors import Request
from pullback._types import Frames, Objective, Options, Outputs, SceneLike, Tensors
from pullback.v1 import service_pb2

_SCENE_KEYS = ("simulator", "settings", "inputs", "batch", "boxes", "model")
_DEFAULT_KEYS = (
    "outputs",
    "frames",
    "cotangents",
    "wrt",
    "by_member",
    "adjoint_norms",
    "truncate",
    "objective",
    "batch_mean",
    "optimizer",
)


class Defaults:
    """The keys of a scene that say what to do with it. An argument that is not None overrides its key."""

    def __init__(self, values: Options, document: Document | None = None) -> None:
        self._document = document
        # A session outlives the call that made it, and the user may go on editing the dict.
        self._values = {key: copy.deepcopy(values.get(key)) for key in _DEFAULT_KEYS}
        # A misspelt key is an error now, not in some later call that first needs it.
        scratch = Request(service_pb2.EvaluateRequest())
        self.fill_selection(scratch, None, None)
        self.fill(scratch, objective=None, wrt=None, by_member=None)
        self.fill(scratch, adjoint_norms=None, truncate=None, batch_mean=None)
        fill(scratch, service_pb2.OptimizeRequest(), **self._take(scratch, optimizer=None))

    def fill_selection(self, request: Request[Any], outputs: Outputs | None, frames: Frames | None) -> None:
        fill(request, request.message.selection, **self._take(request, outputs=outputs, frames=frames))

    def fill_loss(
        self,
        request: Request[Any],
        cotangents: Tensors | None,
        objective: Objective | None,
        wrt: Iterable[str] | None,
    ) -> None:
        """Cotangents and an objective stand in for each other, so giving either overrides both."""
        loss: dict[str, Any] = {"cotangents": cotangents, "objective": objective}
        if cotangents is None and objective is None:
            loss = self._take(request, **loss)
        fill(request, request.message, **loss, **self._take(request, wrt=wrt))

    def fill_check(
        self,
        request: Request[service_pb2.CheckGradientRequest],
        cotangents: Tensors | None,
        objective: Objective | None,
        wrt: Iterable[str] | None,
    ) -> None:
        """As `fill_loss`, for a gradient check, in which an empty `wrt` would mean every input."""
        self.fill_loss(request, cotangents, objective, wrt)
        if wrt is not None:
            non_empty(request.message.wrt, "wrt")

    def fill_optimizer(self, request: Request[Any], optimizer: Options | None) -> None:
        """Overrides the scene's optimiser key by key, so `{"iterations": 5}` is enough."""
        if not isinstance(optimizer, Mapping | None):
            raise invalid("optimizer", optimizer, "must be a mapping from names to values")
        own, changes = self._values["optimizer"] or {}, optimizer or {}
        self._note_source(request, (f"optimizer.{key}" for key in own if key not in changes))
        fill(request, request.message, optimizer={**own, **changes})

    def fill(self, request: Request[Any], **arguments: object) -> None:
        """Sets the request's fields that have the names of the scene's keys."""
        fill(request, request.message, **self._take(request, **arguments))

    def resolve(self, **arguments: object) -> dict[str, Any]:
        return {key: self._values[key] if value is None else value for key, value in arguments.items()}

    def _take(self, request: Request[Any], /, **arguments: object) -> dict[str, Any]:
        """As `resolve`, and lets an error in `request` name the line of a value that is the scene's."""
        values = self.resolve(**arguments)
        if self._document:
            self._note_source(request, (key for key in values if values[key] is not arguments[key]))
        return values

    def _note_source(self, request: Request[Any], paths: Iterable[str]) -> None:
        if self._document:
            request.sources.update(dict.fromkeys(paths, self._document))


def put_scene(request: Request[Any], scene: SceneLike, speller: Speller) -> Defaults:
    """Sets the request's `scene`, and returns the keys that are left over."""
    document = None
    if isinstance(scene, str | os.PathLike):
        scene, document = read_scene(scene)
    with document.locating() if document else contextlib.nullcontext():
        values = check_keys(lower_keys(scene), ("$schema", "sweep", *_SCENE_KEYS, *_DEFAULT_KEYS), "")
        if not values.get("simulator"):
            raise Error("the scene must name its `simulator`", reason="MISSING_FIELD", field="simulator")
        values = speller.respell(values)
        values = {**values, "model": read_model(values["simulator"], values.get("model"))}
    if document:
        request.sources.update(dict.fromkeys(_SCENE_KEYS, document))
    fill(request, request.message.scene, **{key: values.get(key) for key in _SCENE_KEYS})
    return Defaults(values, document)
