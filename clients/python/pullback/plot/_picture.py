"""A finished still or animation, which a notebook shows and which saves itself."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pullback._base.errors import invalid
from pullback._base.types import Array, FilePath

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

FORMATS = (".gif", ".png")
MOST_IN_A_LINE = 4


class Picture:
    """What a drawing gives. As the value of a notebook's cell it shows inline.

    Attributes:
        frames: Pillow images of one size. A still has one.
        fps: Frames a second.
    """

    def __init__(self, frames: Sequence[Image], fps: float = 25) -> None:
        self.frames = list(frames)
        self.fps = fps

    def save(self, path: FilePath, *, frame: int = -1) -> None:
        """Writes a looping GIF of all the frames, or a PNG of one `frame`, by the ending of `path`."""
        check_path(path)
        Path(path).write_bytes(self._gif() if Path(path).suffix.lower() == ".gif" else self._png(frame))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """An animation goes as HTML, which more viewers play than `image/gif`. The others get its end."""
        bundle = {"image/png": base64.b64encode(self._png(-1)).decode()}
        if len(self.frames) > 1:
            source = f"data:image/gif;base64,{base64.b64encode(self._gif()).decode()}"
            bundle["text/html"] = f'<img src="{source}" alt="An animation of {len(self.frames)} frames">'
        return bundle

    def __repr__(self) -> str:
        width, height = self.frames[0].size
        count = f", {len(self.frames)} frames" if len(self.frames) > 1 else ""
        return f"<pullback.plot.Picture {width} by {height}{count}>"

    def _gif(self) -> bytes:
        file = io.BytesIO()
        first, *rest = self.frames
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / self.fps, loop=0)
        return file.getvalue()

    def _png(self, frame: int) -> bytes:
        count = len(self.frames)
        if not isinstance(frame, int | np.integer) or not -count <= frame < count:
            raise invalid("frame", frame, f"must be an integer from {-count} to {count - 1}")
        file = io.BytesIO()
        self.frames[frame].save(file, "PNG")
        return file.getvalue()


def check_path(path: FilePath | None) -> None:
    if path is not None and Path(path).suffix.lower() not in FORMATS:
        raise invalid("path", Path(path).name, f"must end in {' or '.join(FORMATS)}")


def still(figure: Figure, path: FilePath | None = None) -> Picture:
    """A figure's picture. A `path` may also name any other format of matplotlib's."""
    from PIL import Image

    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110, bbox_inches="tight")
    picture = Picture([Image.open(file).convert("RGB")])
    if path is not None and Path(path).suffix.lower() in FORMATS:
        picture.save(path)
    elif path is not None:
        figure.savefig(path, dpi=110, bbox_inches="tight")
    return picture


def arranged(panels: Sequence[Array], blank: int, *, stacked: bool = False) -> Array:
    """Panels in reading order, in even rows. `stacked` ones, which are wide, go in fewer columns."""
    lines = -(-len(panels) // MOST_IN_A_LINE)
    columns = lines if stacked else -(-len(panels) // lines)
    rows = -(-len(panels) // columns)
    height, width, *channels = np.max([panel.shape for panel in panels], axis=0)
    sheet = np.full((rows * height, columns * width, *channels), blank, np.uint8)
    for index, panel in enumerate(panels):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
    return sheet


def tiled(pictures: Sequence[Picture]) -> Picture:
    """Pictures of one length as the panels of one."""
    from PIL import Image

    width, height = pictures[0].frames[0].size
    sheets = (
        arranged([np.asarray(image.convert("RGB")) for image in images], 255, stacked=width > 1.5 * height)
        for images in zip(*(picture.frames for picture in pictures), strict=True)
    )
    return Picture([Image.fromarray(sheet) for sheet in sheets], pictures[0].fps)
