"""Names for the plain Python values that the calls take and return."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
FilePath: TypeAlias = str | os.PathLike[str]

# These take the forms of the scene file's keys.
Options: TypeAlias = Mapping[str, Any]
SceneLike: TypeAlias = Options | FilePath
Tensors: TypeAlias = Mapping[str, ArrayLike | Options]
Outputs: TypeAlias = Iterable[str | Options]
Frames: TypeAlias = Iterable[int] | Literal["all"] | Mapping[str, int]
Objective: TypeAlias = str | Iterable[str | Options]
