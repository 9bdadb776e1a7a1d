"""Explains a missing optional dependency."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def plot_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(f"pictures need the client's `plot` extra (matplotlib): {error}") from error
