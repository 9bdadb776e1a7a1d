"""Progress bars, in a terminal or a notebook."""

import contextlib
from typing import Any


def progress_bar(shown: bool, unit: str, total: int | None = None) -> contextlib.AbstractContextManager[Any]:
    """A tqdm bar, or None unless it is `shown`."""
    if not shown:
        return contextlib.nullcontext()
    # It is slow to import.
    from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

    bar: contextlib.AbstractContextManager[Any] = tqdm(total=total, unit=unit)
    return bar
