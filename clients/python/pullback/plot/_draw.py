"""The one call that draws any simulator."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import pullback
from pullback._base.errors import invalid
from pullback._base.types import FilePath, SceneLike
from pullback.plot._picture import Picture, check_path
from pullback.plot._simulators import DRAWINGS
from pullback.plot._take import Take


def draw(
    subject: pullback.Session | SceneLike,
    path: FilePath | None = None,
    *,
    client: pullback.Client | None = None,
    members: Iterable[int] | None = None,
    frames: int | None = None,
    **options: Any,
) -> Picture:
    """Runs a session or a scene from its start, and draws it in the way that suits its simulator.

    Args:
        subject: A session, whose current state is then its start, or a scene's path or dict.
        path: A GIF or a PNG to write. A PNG of an animation is its last frame.
        client: Where to run a scene. By default a private server is started, and stopped again.
        members: Which members of a batch get a panel. By default, the first eight.
        frames: About how many frames to take: by default 50 for an animation, and 400 for curves.
        options: For the function that draws this simulator, such as `color`, `size` or `azimuth`.
            For a program, `output` names what to draw.
    """
    check_path(path)
    if frames is not None and (not isinstance(frames, int) or frames < 1):
        raise invalid("frames", frames, "must be a count of at least 1")
    if not isinstance(subject, pullback.Session):
        if not isinstance(subject, Mapping | str | os.PathLike):
            raise invalid("subject", subject, "must be a session, or a scene's path or dict")
        with nullcontext(client) if client else pullback.local() as host, host.session(subject) as session:
            return draw(session, path, members=members, frames=frames, **options)

    take = Take(subject, members)
    if take.simulator not in DRAWINGS:
        raise invalid("simulator", take.simulator, f"must be one that has a picture: {', '.join(DRAWINGS)}")
    picture = DRAWINGS[take.simulator](take, frames, options)
    if path is not None:
        picture.save(path)
    return picture
