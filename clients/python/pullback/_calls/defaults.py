"""Fills a request from a call's arguments, and from the defaults that its scene gives them."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pullback._base.types import Frames, Objective, Options, Outputs, SceneLike, Tensors
from pullback._calls.reader import TENSOR_KEYS, Reader, Reading
from pullback._wire.encoding import fill, mapping, non_empty
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2

_SCENE_KEYS = ("simulator", "settings", "inputs", "batch", "boxes", "bodies", "model")
_WRITTEN_KEYS = ("outputs", "frames", "objective")


class Defaults:
    """The keys of a scene that say what to do with it. An argument that is not None overrides its key."""

    def __init__(self, reader: Reader, scene: Reading | None = None) -> None:
        self._reader = reader
        self._scene = scene or Reading(service_pb2.ReadSceneResponse(), [])
        # Makes the reader's calls. A session that recovers from a restart puts in one that waits.
        self.attempt: Callable[[Callable[[], Reading], float | None], Reading] = lambda read, _: read()

    @property
    def request(self) -> service_pb2.EvaluateRequest:
        """What the scene says, with its names as the server spells them."""
        return self._scene.message.request

    def for_session(self) -> "Defaults":
        return Defaults(self._reader, self._scene.without_scene())

    def put(self, request: Request[Any], message: Any, /, **arguments: Any) -> None:
        """As `fill`, and also takes the scene's notation. None leaves a field unset."""
        for name, value in arguments.items():
            if value is None:
                continue
            if name in _WRITTEN_KEYS:
                self._copy(self._read(request, {name: value}), name, request, message)
            elif name in (*TENSOR_KEYS, "tangents") and _has_notation(value):
                key = "inputs" if name == "tangents" else name
                self._copy(self._read(request, {key: value}), key, request, message, name)
            else:
                fill(request, message, **{name: value})

    def fill(self, request: Request[Any], message: Any = None, /, **arguments: Any) -> None:
        """As `put`, but None takes the scene's value. `message` is the request's own by default."""
        message = message or request.message
        self.put(request, message, **arguments)
        for key, value in arguments.items():
            if value is None:
                self._copy(self._scene, key, request, message)
                self._note_source(request, [key])

    def fill_selection(self, request: Request[Any], outputs: Outputs | None, frames: Frames | None) -> None:
        self.fill(request, request.message.selection, outputs=outputs, frames=frames)

    def fill_loss(
        self,
        request: Request[Any],
        cotangents: Tensors | None,
        objective: Objective | None,
        wrt: Iterable[str] | None,
        message: Any = None,
    ) -> None:
        """Cotangents and an objective stand in for each other, so giving either overrides both."""
        put = self.fill if cotangents is None and objective is None else self.put
        put(request, message or request.message, cotangents=cotangents, objective=objective)
        self.fill(request, message, wrt=wrt)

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

    def fill_optimizer(self, request: Request[Any], changes: Options | None, message: Any = None) -> None:
        """Overrides the scene's optimiser key by key, so `{"iterations": 5}` is enough."""
        changed = [key.lower() for key in mapping({} if changes is None else changes, "optimizer")]
        message = message or request.message
        optimizer = message.optimizer
        optimizer.SetInParent()
        for field, _ in self._scene.message.optimizer.ListFields():
            if field.name not in changed:
                self._scene.copy(self._scene.message.optimizer, request, optimizer, field.name)
                self._note_source(request, [f"optimizer.{field.name}"])
        if changes:
            given = self._read(request, {"optimizer": changes})
            given.copy(given.message, request, message, "optimizer")

    def put_scene(self, request: Request[Any], message: Any) -> None:
        self._scene.copy(self._scene.message.request, request, message, "scene")
        self._note_source(request, _SCENE_KEYS)

    def _read(self, request: Request[Any], values: Options) -> Reading:
        return self.attempt(self._reader.prepare(values, request.timeout, partial=True), request.timeout)

    def _copy(self, reading: Reading, key: str, request: Request[Any], message: Any, name: str = "") -> None:
        source: Any = reading.message.request
        source = (
            source.selection
            if key in ("outputs", "frames")
            else source.scene
            if key in _SCENE_KEYS
            else source
        )
        reading.copy(source, request, message, key, name)
        if key == "frames":
            message.every = source.every

    def _note_source(self, request: Request[Any], paths: Iterable[str]) -> None:
        """Lets an error in `request` name the line of a value that is the scene's."""
        if self._scene.document:
            request.sources.update(dict.fromkeys(paths, self._scene.document))


def read_scene(reader: Reader, scene: SceneLike, timeout: float | None) -> Defaults:
    if isinstance(scene, str | os.PathLike):
        return Defaults(reader, reader.read_file(scene, timeout))
    return Defaults(reader, reader.prepare(scene, timeout, partial=False)())


def _has_notation(tensors: object) -> bool:
    """Whether one is a file or a draw."""
    return isinstance(tensors, Mapping) and any(isinstance(value, Mapping) for value in tensors.values())
