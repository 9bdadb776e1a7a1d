"""What a client remembers of a session, which is enough to make it again on a server that has lost it."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace

from pullback._wire.tensors import Request
from pullback.v1 import scene_pb2, service_pb2

_MOST_ENTRIES = 256

_Entry = service_pb2.RolloutRequest | service_pb2.UpdateSessionRequest


def merged(earlier: scene_pb2.SceneChanges, later: scene_pb2.SceneChanges) -> scene_pb2.SceneChanges:
    """The changes that do what these two do in turn."""
    changes = copy.deepcopy(later)
    for name, value in earlier.settings.fields.items():
        if name not in later.settings.fields:
            changes.settings.fields[name].CopyFrom(value)
    for kept, into in ((earlier.inputs, changes.inputs), (earlier.batch, changes.batch)):
        for name, tensor in kept.items():
            if name not in later.inputs and name not in later.batch:
                into[name].CopyFrom(tensor)
    return changes


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Stands for the scene of a session that this client did not make."""

    data: bytes
    batched_names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Recipe:
    """A session's scene at one time: as it was made, and its updates since."""

    creation: service_pb2.CreateSessionRequest | Snapshot
    changes: scene_pb2.SceneChanges = field(default_factory=scene_pb2.SceneChanges)

    def batched_names(self) -> set[str]:
        made = self.creation
        batched = made.batched_names if isinstance(made, Snapshot) else made.scene.batch
        return set(batched) - set(self.changes.inputs) | set(self.changes.batch)


@dataclass(frozen=True, eq=False)
class History:
    """A session's scene, and how it came to its current state.

    Attributes:
        recipe: The scene now.
        base: The scene before the journal's first call.
        journal: The calls that led from there to the current state; None if they were too large or many.
        state_is_lost: The session was made again without its journal, so its state is not the user's.
    """

    recipe: Recipe
    base: Recipe
    journal: tuple[_Entry, ...] | None = ()
    state_is_lost: bool = False

    def updated(self, update: service_pb2.UpdateSessionRequest) -> History:
        recipe = replace(self.recipe, changes=merged(self.recipe.changes, update.changes))
        if update.reset_state or self.journal == ():
            return History(recipe, recipe)
        if self.journal and isinstance(self.journal[-1], service_pb2.UpdateSessionRequest):
            both = service_pb2.UpdateSessionRequest(changes=merged(self.journal[-1].changes, update.changes))
            return replace(self, recipe=recipe, journal=(*self.journal[:-1], both))
        return replace(self, recipe=recipe)._with(update)

    def rolled_out(self, request: Request[service_pb2.RolloutRequest]) -> History:
        """For a caller that keeps no copy of the request: one of large arrays would slow every rollout."""
        return self.moved_by(request.message) if request.is_small else self.moved_untraceably()

    def moved_by(self, rollout: service_pb2.RolloutRequest) -> History:
        return self._with(rollout) if rollout.resume else History(self.recipe, self.recipe, (rollout,))

    def moved_untraceably(self) -> History:
        return History(self.recipe, self.recipe, None)

    def _with(self, entry: _Entry) -> History:
        if self.journal is None or len(self.journal) >= _MOST_ENTRIES:
            return replace(self, base=self.recipe, journal=None)
        return replace(self, journal=(*self.journal, entry))
