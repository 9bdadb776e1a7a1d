"""What counts as a run, and how a drawing refuses an argument."""

import reprlib
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

import pullback


@runtime_checkable
class Result(Protocol):
    """A `Run`, an `Evaluation`, or one member of either."""

    @property
    def outputs(self) -> Mapping[str, NDArray[Any]]: ...


class FramedResult(Result, Protocol):
    """A `Run`, or one member of it."""

    @property
    def frames(self) -> NDArray[Any]: ...


def refusal(field: str, value: object, rule: str) -> Exception:
    """An error for a value that breaks `rule`, which starts with "must"."""
    text = reprlib.repr(value)
    message = f"{field} is {text}, but {rule}"
    return pullback.Error(message, reason="INVALID_VALUE", field=field, value=text, rule=rule)
