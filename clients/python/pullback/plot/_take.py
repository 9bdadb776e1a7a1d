"""Runs a session for a picture, and splits the result into the members to show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import pullback
from pullback._base.errors import invalid
from pullback._base.types import Array

Arrays = dict[str, Array]

_MOST_MEMBERS = 8


@dataclass(frozen=True)
class Member:
    """One member's part of a run, or all of a run that has no batch."""

    outputs: Arrays
    frames: Array
    inputs: Arrays
    settings: Mapping[str, Any]


class Take:
    """One look at a session."""

    def __init__(self, session: pullback.Session, members: Iterable[int] | None) -> None:
        self._session = session
        self._info = session.info()
        self._shown = _chosen(members, self._info.members)
        self.simulator = self._info.simulator
        self.settings: dict[str, Any] = dict(self._info.settings.items())

    def has(self, name: str) -> bool:
        return name in self._info.inputs and all(self._info.inputs[name].shape)

    def shapes(self, outputs: list[str] | None = None) -> dict[str, tuple[int, ...]]:
        """The shape of one member's frame of each of these outputs, or else of the scene's own."""
        try:
            run = self._session.rollout(outputs=outputs, frames=[0], allow_failures=True)
        finally:
            self._session.update(reset_state=True)
        return {name: value.shape[2 if self._info.members else 1 :] for name, value in run.outputs.items()}

    def film(
        self, outputs: list[str] | None, inputs: list[str], frames: int, *, exact: bool = False
    ) -> dict[str, Member]:
        """The members to show, by title.

        Args:
            outputs: The outputs to draw.
            inputs: The inputs to draw.
            frames: About how many frames to take.
            exact: The motion does not depend on `dt`, so steps may be cut up to give that many.
        """
        steps = int(self.settings.get("steps", 0))
        parts = math.ceil(frames / steps) if exact and steps else 1
        forced = parts > 1 and self.simulator == "balls"
        try:
            shared, batch = self._inputs([*inputs, "force"] if forced else inputs)
            changes = self._finer(parts, shared, batch) if parts > 1 else {}
            every = {"every": max(1, steps * parts // frames)} if steps else [0]
            run = self._session.rollout(outputs=outputs, frames=every, allow_failures=True, **changes)
        finally:
            # The state that finer steps leave has a clock that the scene's own `dt` would misread.
            self._session.update(reset_state=True)
        settings = self.settings | changes.get("settings", {})
        if not self._info.members:
            return {"": Member(run.outputs, run.frames, shared, settings)}
        for member in self._shown:
            if member in run.failures:
                raise run.failures[member]
        return {
            f"Member {member}": Member(
                _of(run.outputs, member), run.frames, shared | _of(batch, member), settings
            )
            for member in self._shown
        }

    def _inputs(self, wanted: list[str]) -> tuple[Arrays, Arrays]:
        """Those that members share, and those that have a member axis."""
        names = [name for name in wanted if name in self._info.inputs]
        values = self._session.inputs(*names) if names else {}
        batch = {name: value for name, value in values.items() if name in self._info.batch}
        return {name: value for name, value in values.items() if name not in batch}, batch

    def _finer(self, parts: int, shared: Arrays, batch: Arrays) -> dict[str, Any]:
        """The changes that cut each step into `parts`."""
        clock = {name: int(self.settings[name]) * parts for name in ("steps", "start_step")}
        changes: dict[str, Any] = {"settings": clock | {"dt": self.settings["dt"] / parts}}
        for key, values, rank in (("inputs", shared, 3), ("batch", batch, 4)):
            if "force" in values and values["force"].ndim == rank:
                changes[key] = {"force": np.repeat(values["force"], parts, axis=-3)}
        return changes


def _chosen(members: Iterable[int] | None, count: int) -> list[int]:
    if members is None:
        return list(range(min(count, _MOST_MEMBERS)))
    if not count:
        raise invalid("members", members, "must be left out, as the scene has no batch")
    chosen = list(members) if isinstance(members, Iterable) else []
    if not chosen or not all(isinstance(one, int | np.integer) and 0 <= one < count for one in chosen):
        raise invalid("members", members, f"must list one or more integers from 0 to {count - 1}")
    return chosen


def _of(arrays: Arrays, member: int) -> Arrays:
    return {name: array[member] for name, array in arrays.items()}
