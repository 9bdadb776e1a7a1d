"""For each simulator, what a picture reads from it and which function draws that."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from pullback._base.errors import invalid
from pullback._base.types import Array
from pullback.plot._animation import animation
from pullback.plot._bodies import bodies
from pullback.plot._electric import electric
from pullback.plot._extra import plot_extra
from pullback.plot._field import field
from pullback.plot._film import spacing
from pullback.plot._geoms import ROBOT_INPUTS, ROBOT_OUTPUTS
from pullback.plot._materials import material_colors
from pullback.plot._paths import balls, terrain
from pullback.plot._picture import MOST_IN_A_LINE, Picture, still, tiled
from pullback.plot._rigid import rigid
from pullback.plot._robot import robot
from pullback.plot._springs import springs
from pullback.plot._states import states
from pullback.plot._take import Arrays, Member, Take
from pullback.plot._tools import TOOL_INPUTS, TOOL_OUTPUTS

Members = Mapping[str, Member]
Options = dict[str, Any]

_FILM_FRAMES, _CURVE_FRAMES = 50, 400
_MOST_ROBOT_FRAMES = 250
_SMALL_PANEL = 220  # Pixels, so that a row of members fits in a notebook.
_AZIMUTH = 30


class _Kind(IntEnum):
    """What a program's output may be, with the best for a picture first."""

    PARTICLES, FIELD, VECTORS, LINE, NUMBER, OTHER = range(6)


def _mpm(take: Take, frames: int | None, options: Options) -> Picture:
    domain = take.settings.get("domain")
    inputs = ["actuator", "material", *(["volume"] if domain else [])]
    members = _film_with_tools(take, ["x"], inputs, frames)

    def render(some: Members, inputs: Arrays) -> Picture:
        x = next(iter(some.values())).outputs["x"][0]
        defaults: Options = {"color": material_colors(inputs, len(x)), "tools": inputs}
        if domain:
            defaults |= {"walls": _walls_of(domain), "radius": _radius(x, inputs, domain["cell"])}
        elif x.shape[1] == 3 and "grid" in take.settings:
            # Bodies come to rest about half a cell into the wall, which is three cells deep.
            defaults["ground"] = 2.5 / take.settings["grid"]
        return (animation if x.shape[1] == 2 else bodies)(some, **_with(options, members, **defaults))

    return _by_scenery(members, render)


def _walls_of(domain: Mapping[str, Any]) -> Array:
    """The simulator rounds each side up to whole cells."""
    low, high, cell = np.array(list(domain["low"])), np.array(list(domain["high"])), domain["cell"]
    return np.array([low, low + cell * np.ceil((high - low) / cell - 1e-6)])


def _radius(x: Array, inputs: Arrays, cell: float) -> float:
    """That of discs that close the gaps between particles. A `volume` of 1 may be only the default."""
    side = float(np.median(inputs.get("volume", 1))) ** (1 / x.shape[1])
    return (0.75 if x.shape[1] == 2 else 0.85) * min(side, 2 * spacing(x), cell)


def _film_with_tools(take: Take, outputs: list[str], inputs: list[str], frames: int | None) -> Members:
    if take.has("tool_shape"):
        outputs, inputs = [*outputs, *TOOL_OUTPUTS], [*inputs, *TOOL_INPUTS]
    return take.film(outputs, inputs, frames or _FILM_FRAMES)


def _jointed(
    function: Callable[..., Picture],
    outputs: list[str],
    inputs: list[str],
    take: Take,
    frames: int | None,
    options: Options,
) -> Picture:
    members = _film_with_tools(take, outputs, [*inputs, "pinned", "ground_height"], frames)

    def render(some: Members, inputs: Arrays) -> Picture:
        ground = None if take.settings["ground"] == "none" else float(inputs["ground_height"])
        return function(some, inputs, **_with(options, members, ground=ground))

    return _by_scenery(members, render)


def _articulated(take: Take, frames: int | None, options: Options) -> Picture:
    """A gait is lost between frames that are far apart, so a long run gets more of them."""
    in_real_time = round(25 * take.settings["steps"] * take.settings["dt"])
    frames = frames or min(max(in_real_time, _FILM_FRAMES), _MOST_ROBOT_FRAMES)
    members = take.film(ROBOT_OUTPUTS, ROBOT_INPUTS, frames)
    return _by_scenery(members, partial(robot, **_with(options, members)))


def _electric(take: Take, frames: int | None, options: Options) -> Picture:
    members = take.film(["x"], ["electrode_position"], frames or _FILM_FRAMES)
    return _by_scenery(members, partial(electric, **_with(options, members, azimuth=_AZIMUTH)))


def _wave(take: Take, frames: int | None, options: Options) -> Picture:
    output = options.get("output") or ("image" if take.has("bottom") else "height")
    members = take.film([output], [], frames or _FILM_FRAMES)
    if output == "image":
        return field(members, **_with(options, members))
    # A pulse is far higher than the waves that it sends out, which the whole range would hide.
    heights = np.abs([member.outputs[output] for member in members.values()])
    top = float(np.quantile(heights, 0.995) or heights.max() or 1)
    return field(members, **_with(options, members, range=(-top, top), colormap="RdBu_r"))


def _smoke(take: Take, frames: int | None, options: Options) -> Picture:
    members = take.film(["density"], [], frames or _FILM_FRAMES)
    return field(members, **_with(options, members, colormap="bone"))


def _volume(take: Take, frames: int | None, options: Options) -> Picture:
    """It has no time, so its views are the frames."""
    views = {title: member.outputs["image"][0] for title, member in take.film(["image"], [], 1).items()}
    fps = float(np.clip(len(next(iter(views.values()))) / 3, 1, 25))
    return field(views, **_with(options, views, colormap="magma", fps=fps))


def _bounce(take: Take, frames: int | None, options: Options) -> Picture:
    inputs = ["ground_height", "bump_height", "bump_center", "bump_width"]
    return _paths(terrain, take.film(["x"], inputs, frames or _CURVE_FRAMES, exact=True), options)


def _balls(take: Take, frames: int | None, options: Options) -> Picture:
    inputs = ["radius", "wall_normal", "wall_offset", "peg_position", "peg_radius"]
    exact = take.settings["contact"] == "exact"
    return _paths(balls, take.film(["x"], inputs, frames or _CURVE_FRAMES, exact=exact), options)


def _paths(function: Callable[..., object], members: Members, options: Options) -> Picture:
    with plot_extra():
        from matplotlib.figure import Figure

    projection = "3d" if _dimensions(members) == 3 else None
    pictures = []
    for title, member in members.items():
        figure = Figure(figsize=(7, 4.5) if len(members) == 1 else (4, 3))
        function(member, member.inputs, figure.add_subplot(title=title, projection=projection), **options)
        pictures.append(still(figure))
    return tiled(pictures)


def _program(take: Take, frames: int | None, options: Options) -> Picture:
    """The shape of one output says what it is."""
    given = dict(options)
    name = given.pop("output", None)
    if name in (None, "x") and _is_like_mpm(take):
        return _mpm(take, frames, given)
    if name is None:
        shapes = take.shapes()
        name = min(shapes, key=lambda key: (_kind(key, shapes[key]), key != "x", key))
    if (kind := _kind(name, take.shapes([name]).popitem()[1])) == _Kind.NUMBER:
        return _curves(take.film([name], [], frames or _CURVE_FRAMES), [name], given)
    members = take.film([name], [], frames or (_CURVE_FRAMES if kind == _Kind.LINE else _FILM_FRAMES))
    films = {title: next(iter(member.outputs.values())) for title, member in members.items()}
    shape = next(iter(films.values())).shape
    if kind == _Kind.PARTICLES:
        points = {title: film.reshape(len(film), -1, shape[-1]) for title, film in films.items()}
        return (animation if shape[-1] == 2 else bodies)(points, **_with(given, films))
    if kind == _Kind.OTHER:
        raise invalid(f"the shape of the output {name}", shape[1:], "must be that of particles or of a field")
    if kind == _Kind.LINE:
        films = {title: film[None] for title, film in films.items()}
    elif kind == _Kind.VECTORS:
        films = {title: np.linalg.norm(film, axis=-1) for title, film in films.items()}
    return field(films, **_with(given, films))


def _is_like_mpm(take: Take) -> bool:
    """Whether a program is a copy of `mpm` with more to show than its particles' positions."""
    extras = ("tool_shape", "yield_stress", "friction_angle", "critical_compression")
    return all(map(take.has, ("x", "F", "material"))) and (
        "domain" in take.settings or any(map(take.has, extras))
    )


def _kind(name: str, shape: tuple[int, ...]) -> _Kind:
    vectors = len(shape) > 1 and shape[-1] in (2, 3)
    if vectors and (len(shape) == 2 or name == "x"):
        return _Kind.PARTICLES
    if vectors and len(shape) == 3:
        return _Kind.VECTORS
    return {0: _Kind.NUMBER, 1: _Kind.LINE, 2: _Kind.FIELD}.get(len(shape), _Kind.OTHER)


def _hybrid(take: Take, frames: int | None, options: Options) -> Picture:
    given = dict(options)
    names = given.pop("names", None)
    names = [names] if isinstance(names, str) else names and list(names)
    members = take.film(names and [*names, "events", "event_time"], [], frames or _CURVE_FRAMES, exact=True)
    first = next(iter(members.values()))
    names = names or [
        name for name, values in first.outputs.items() if values.dtype.kind == "f" and name != "event_time"
    ]
    if not names:
        raise invalid("names", None, "must list the states to draw, as the scene's `outputs` has none")
    return _curves(members, names, given)


def _curves(members: Members, names: list[str], options: Options) -> Picture:
    """Each state has axes of its own, because their units differ."""
    with plot_extra():
        from matplotlib.figure import Figure

    pictures = []
    for title, member in members.items():
        figure = Figure(figsize=(max(3, 7 / min(len(members), MOST_IN_A_LINE)), 1 + 1.2 * len(names)))
        column = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for name, axes in zip(names, column, strict=True):
            clock = {"dt": member.settings["dt"], "start_step": member.settings["start_step"]}
            states(member, [name], axes, **clock, **options)
            axes.label_outer()
        column[0].set_title(title)
        pictures.append(still(figure))
    return tiled(pictures)


def _by_scenery(members: Members, render: Callable[[Members, Arrays], Picture]) -> Picture:
    """Members share one view, unless what stands around them differs."""
    first, *others = (member.inputs for member in members.values())
    if all(np.array_equal(first[name], inputs[name]) for inputs in others for name in first):
        return render(members, first)
    return tiled([render({title: member}, member.inputs) for title, member in members.items()])


def _with(options: Options, panels: Mapping[str, object], **defaults: Any) -> Options:
    """The caller's options, over the defaults."""
    if len(panels) > 2:
        defaults["size"] = _SMALL_PANEL
    return defaults | options


def _dimensions(members: Members) -> int:
    return int(next(iter(members.values())).outputs["x"].shape[-1])


DRAWINGS: dict[str, Callable[[Take, int | None, Options], Picture]] = {
    "articulated": _articulated,
    "balls": _balls,
    "bounce": _bounce,
    "electric": _electric,
    "hybrid": _hybrid,
    "mpm": _mpm,
    "program": _program,
    "rigid": partial(
        _jointed,
        rigid,
        ["x", "angle"],
        ["half_size", "links", "anchor_a", "anchor_b", "is_joint"],
    ),
    "smoke": _smoke,
    "springs": partial(_jointed, springs, ["x"], ["edges", "actuation_gain"]),
    "volume": _volume,
    "wave": _wave,
}
