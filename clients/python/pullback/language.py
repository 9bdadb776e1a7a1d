"""The names of Pullback's language, for editors and linters. docs/language.md is the reference.

A program starts with these two lines, which the compiler ignores:

    # ruff: noqa: F403, F405, F821, F823, F841, RUF100
    from pullback.language import *

Python never runs a program, so nothing here computes.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

# A value's shape is the compiler's to check, and a kind's brackets hold sizes, which are no Python types.
State: Any = Any
"""An input and an output, carried from step to step."""
Input: Any = Any
"""Real numbers that are constant through a rollout."""
IntInput: Any = Any
"""Whole numbers that are constant through a rollout."""
Table: Any = Any
"""Whole numbers that the program is compiled for, and that a batch's members share."""
Field: Any = Any
"""Scratch, which is zero when `step` or `observe` starts."""
Output: Any = Any
"""Filled by `observe` at each reported frame, from zero."""
Setting: Any = Any
"""A real, a whole number, a truth or a word, as its default is."""
Axis: Any = Any
"""A size that comes from the inputs, with a range."""
Domain: Any = Any
"""A setting that is a box of space, with `.low`, `.high`, `.cell` and `.cells`."""
Control: Any = Any
"""Scratch that `actuate` fills, from `actuation` and a policy."""

_GIVEN: Any = None

# An axis is declared by its use, which no editor can follow, so the usual names for one are here.
A = B = C = D = E = F = G = H = I = J = K = L = M = _GIVEN  # noqa: E741
N = O = P = Q = R = S = T = U = V = W = X = Y = Z = _GIVEN  # noqa: E741

steps: int = _GIVEN
dt: float = _GIVEN
start_step: int = _GIVEN
precision: str = _GIVEN
sensor_scale: float = _GIVEN
pi: float = _GIVEN
inf: float = _GIVEN

# These work element by element. Python's own would be typed for single numbers.
_Unary = Callable[[Any], Any]
_Binary = Callable[[Any, Any], Any]
abs: _Unary = _GIVEN
acos = asin = atan = ceil = cos = cosh = exp = floor = log = log10 = abs
sign = sin = sinh = sqrt = tan = tanh = abs
expm1 = exprel = log1p = sigmoid = sinc = softplus = abs
pow: _Binary = _GIVEN
atan2 = mod = pow
hypot: Callable[..., Any] = _GIVEN
min = max = hypot


def about(
    default: Any = ...,
    *,
    min: float = ...,
    above: float = ...,
    max: float = ...,
    unit: str = ...,
    help: str = ...,
    choices: Sequence[str] = ...,
    optional: bool = ...,
    whole: bool = ...,
    needs: Any = ...,
    counts: Any = ...,
    rotations: Any = ...,
) -> Any:
    """The right side of a declaration, with its range, unit and help. With no default it is required."""


def given(array: Any) -> bool:
    """Whether the scene gives an input or a setting. It is decided when compiling."""
    return False


def actuate(*sensors: Any) -> None:
    """Fills the Control for this step. A policy reads these numbers, vectors and arrays."""


def parallel(*sizes: Any) -> Iterator[Any]:
    """Independent iterations over one to four axes, as in `for i, j in parallel(H, W)`."""
    return iter(())


def grad(function: Callable[..., Any]) -> Any:
    """The derivative of a scalar function by its first argument, as a function of the same arguments."""


def spectral(matrix: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """U diag(function(σ, ...)) Vᵀ for matrix = U diag(σ) Vᵀ. The function treats singular values alike."""


def solve(
    fill: Callable[[], object],
    unknown: Any,
    residual: Any,
    method: Callable[[], object] = ...,
    inverse: Callable[[Any, Any, bool], Any] = ...,
    /,
) -> None:
    """Changes the array `unknown` until the Field `residual`, which `fill()` writes, vanishes."""


def sparse_solve(
    solution: Any,
    right: Any,
    diagonal: Any,
    blocks: Any,
    pairs: Any,
    weights: Any,
    tolerance: Any,
    symmetric: bool = False,
    patience: Any = 1,
    /,
) -> Any:
    """Solves a linear system on a mesh. Returns whether it could, and whether it has factorised."""


def linkage(links: Any, is_joint: Any, pinned: Any, /) -> Any:
    """The islands of bodies that joints tie together, and how to factorise their constraints."""


def clamp(x: Any, low: Any, high: Any) -> Any:
    """The nearest value to x from low to high."""


def vec(*parts: Any) -> Any:
    """A vector of these numbers and vectors, joined."""


def mat(*rows: Any) -> Any:
    """A matrix of these rows."""


def zeros(*sizes: Any) -> Any:
    """A vector or a matrix of zeros."""


def ones(*sizes: Any) -> Any:
    """A vector or a matrix of ones."""


def eye(size: Any) -> Any:
    """The identity matrix."""


def diag(a: Any) -> Any:
    """The diagonal of a matrix, or the matrix with a vector as its diagonal."""


def sum(a: Any) -> Any:
    """The sum of all elements."""


def dot(a: Any, b: Any) -> Any:
    """The inner product of two vectors."""


def norm(a: Any) -> Any:
    """A vector's length, or a matrix's Frobenius norm. Its derivative at 0 is 0."""


def cross(a: Any, b: Any) -> Any:
    """The cross product: a vector in 3D, and a number in 2D."""


def outer(a: Any, b: Any) -> Any:
    """The matrix a bᵀ."""


def trace(a: Any) -> Any:
    """The sum of a matrix's diagonal."""


def det(a: Any) -> Any:
    """The determinant."""


def inv(a: Any) -> Any:
    """The inverse of a matrix."""


def polar(a: Any, strict: bool = True) -> Any:
    """The rotation that is nearest to a matrix, in 2D and 3D."""
