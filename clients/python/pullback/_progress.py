"""Progress bars, in a terminal or a notebook."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def progress_bar(shown: bool, unit: str, total: int | None = None) -> Iterator[Any]:
    """A tqdm bar, or None unless it is `shown`."""
    if not shown:
        yield None
        return
    # It is slow to import.
    from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

    with tqdm(total=total, unit=unit) as bar:
        yield bar
