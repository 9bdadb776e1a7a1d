"""Makes the pictures and observations that the scenes of docs/fields-and-bodies.md read.

build/bin/pullback serve --listen localhost:50051 &
python examples/make_fields.py --server localhost:50051 --out examples/fields
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Field = NDArray[np.float64]
SIDE = 256  # Cells of the wave scenes.
SPEEDS = (0.9, 1.1)  # Of black and of white in speed.png.
PULSES = [(24, 48), (24, 208), (128, 16), (128, 240), (232, 48), (232, 208)]  # Rows and columns.
TRUE_LAME = {"lame_mu": 6.0, "lame_lambda": 9.0}
NOISE = 0.001  # Of the dropped block's tracks.
BLUE, ORANGE = (20, 80, 150), (250, 150, 40)


def sheet(mode: str, ground: int | tuple[int, int, int]) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A sheet of 1,000 by 1,000, which is later shrunk to smooth its edges."""
    image = Image.new(mode, (1000, 1000), ground)
    return image, ImageDraw.Draw(image)


def shrunk(image: Image.Image, side: int, blur: float) -> Field:
    small = image.resize((side, side), Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(blur))
    return np.asarray(small, np.float64) / 255


def boat() -> Field:
    image, draw = sheet("L", 128)
    draw.ellipse((720, 100, 880, 260), 230)
    draw.polygon([(500, 110), (500, 640), (790, 640)], 255)
    draw.polygon([(460, 200), (460, 640), (220, 640)], 210)
    draw.polygon([(170, 680), (840, 680), (730, 810), (270, 810)], 10)
    for left in range(110, 890, 130):
        draw.arc((left, 800, left + 130, 900), 20, 160, 50, 20)
    return shrunk(image, SIDE, 1)


def fish() -> Field:
    image, draw = sheet("RGB", BLUE)
    draw.ellipse((100, 300, 720, 720), ORANGE)
    draw.polygon([(640, 510), (920, 290), (850, 510), (920, 730)], ORANGE)
    draw.polygon([(330, 320), (540, 170), (580, 360)], ORANGE)
    draw.polygon([(380, 700), (530, 820), (550, 670)], ORANGE)
    draw.ellipse((205, 425, 285, 505), BLUE)
    draw.arc((130, 350, 400, 670), -50, 50, BLUE, 22)
    return shrunk(image, SIDE, 1)


def tiles() -> Field:
    """Blue and orange diamonds. Their edges are soft, since a flat colour has no gradient."""
    row, column = np.indices((SIDE, SIDE)) * (2 * np.pi / 32)
    share = np.clip(0.5 + 0.4 * (np.sin(row) + np.sin(column)), 0, 1)[..., None]
    return np.asarray((share * ORANGE + (1 - share) * BLUE) / 255)


def cat() -> Field:
    image, draw = sheet("L", 0)
    draw.ellipse((110, 240, 890, 910), 255)
    draw.polygon([(130, 500), (150, 70), (460, 280)], 255)
    draw.polygon([(870, 500), (850, 70), (540, 280)], 255)
    draw.ellipse((270, 440, 410, 590), 0)
    draw.ellipse((590, 440, 730, 590), 0)
    draw.polygon([(420, 660), (580, 660), (500, 770)], 0)
    return shrunk(image, 128, 1)


def chequerboard() -> Field:
    return np.asarray((np.indices((128, 128)) // 16).sum(axis=0) % 2, np.float64)


def speed() -> Field:
    """A fast disc, a slow disc and a slow bar."""
    image, draw = sheet("L", 128)
    draw.ellipse((220, 220, 460, 460), 255)
    draw.ellipse((590, 270, 770, 450), 0)
    draw.line([(300, 720), (720, 620)], 0, 110)
    return shrunk(image, SIDE, 4)


def pulse(row: int, column: int) -> Field:
    rows, columns = np.indices((SIDE, SIDE))
    return np.asarray(np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * 5**2)))


def knot(side: int) -> Field:
    """The density of a tube that is tied in a trefoil."""
    t = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radius = 0.25 + 0.12 * np.cos(3 * t)
    curve = np.column_stack([radius * np.sin(2 * t), radius * np.cos(2 * t), 0.16 * np.sin(3 * t)])
    centres = (np.arange(side) + 0.5) / side - 0.5
    squared = np.full((side, side, side), np.inf)
    for point in curve:
        near = [slice(*np.searchsorted(centres, [p - 0.08, p + 0.08])) for p in point]
        x, y, z = np.ix_(*((centres[part] - p) ** 2 for part, p in zip(near, point, strict=True)))
        squared[tuple(near)] = np.minimum(squared[tuple(near)], x + y + z)
    return np.asarray(8 * np.clip((0.07 - np.sqrt(squared)) / 0.02, 0, 1))


def observe(client: pullback.Client, name: str, truth: dict[str, Any], **batch: Field) -> Field:
    """What a scene's objective reads when the inputs are the true ones."""
    scene = pullback.load_scene(Path(__file__).with_name(f"{name}.yaml"))
    (term,) = scene.pop("objective")
    scene["inputs"] |= truth
    run = client.evaluate(scene | {"batch": batch}, frames=term.get("frames"))
    (values,) = run.outputs.values()
    return values


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Makes the files of the wave, smoke, volume and drop examples."
    )
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the files go")
    args = parser.parse_args()
    out: Path = args.out
    out.mkdir(parents=True, exist_ok=True)

    for picture in (boat, fish, tiles, cat, chequerboard, speed):
        pullback.save(out / f"{picture.__name__}.png", picture())
    for index, place in enumerate(PULSES):
        pullback.save(out / f"pulse_{index}.png", pulse(*place), bits=16)

    with pullback.connect(args.server) as client:
        pulses = pullback.load([out / f"pulse_{index}.png" for index in range(len(PULSES))])
        truth = {"speed": pullback.load(out / "speed.png", range=SPEEDS)}
        np.save(out / "edges.npy", observe(client, "speed_map", truth, height=pulses).astype(np.float16))
        for index, view in enumerate(observe(client, "tomography", {"density": knot(128)})[0]):
            pullback.save(out / f"view_{index}.png", view)
        np.save(
            out / "corners.npy", np.random.default_rng(1).normal(observe(client, "drop", TRUE_LAME), NOISE)
        )


if __name__ == "__main__":
    try:
        main()
    except pullback.Error as error:
        sys.exit(f"error: {error}")
