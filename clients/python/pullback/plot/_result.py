"""What counts as a run."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray


@runtime_checkable
class Result(Protocol):
    """A `Run`, an `Evaluation`, or one member of either."""

    @property
    def outputs(self) -> Mapping[str, NDArray[Any]]: ...


class FramedResult(Result, Protocol):
    """A `Run`, or one member of it."""

    @property
    def frames(self) -> NDArray[Any]: ...
