"""What counts as a run."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from pullback._base.types import Array


@runtime_checkable
class Result(Protocol):
    """A `Run`, an `Evaluation`, or one member of either."""

    @property
    def outputs(self) -> Mapping[str, Array]: ...


class FramedResult(Result, Protocol):
    """A `Run`, or one member of it."""

    @property
    def frames(self) -> Array: ...
