"""Makes sample pictures, and reads a tensor's files through both clients."""

import io
import json
import struct
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pullback
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from support import assert_close, fails

# The first row and column of each pass of an interlaced picture, and their strides.
PASSES = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))


def noise(*shape: int, depth: int = 8) -> NDArray[Any]:
    return np.random.default_rng(0).integers(2**depth, size=shape, dtype=np.uint16 if depth > 8 else np.uint8)


def png(
    samples: ArrayLike, depth: int = 8, interlaced: bool = False, height: int = 0, **chunks: bytes
) -> bytes:
    """Pillow cannot write every kind. A `height` is stated in place of the true one."""
    pixels = np.atleast_3d(samples)
    rows = b""
    for top, left, down, across in PASSES if interlaced else [(0, 0, 1, 1)]:
        for row in pixels[top::down, left::across]:
            bits = row.reshape(-1, 1).astype(int) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes() if row.size else b""
    kind = 3 if "PLTE" in chunks else {1: 0, 2: 4, 3: 2, 4: 6}[pixels.shape[2]]
    header = struct.pack(">IIBBHB", pixels.shape[1], height or len(pixels), depth, kind, 0, interlaced)
    data = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        chunk = name.encode() + body
        data += struct.pack(">I", len(body)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return data


def encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def holder(tensor: object, shape: tuple[int, ...] = (1, 1)) -> dict[str, Any]:
    """A scene that takes a tensor of two or three axes as `signal`, and gives it back as its gradient."""
    scene: dict[str, Any] = {
        "simulator": "electric",
        "settings": {"dt": 0.1, "steps": shape[-2]},
        "inputs": {"x": [0, 0], "electrode_position": [[1, 1]], "strength": 1},
        "objective": [{"kind": "squared_distance", "input": "signal", "weight": 0.5}],
        "wrt": ["signal"],
    }
    scene.setdefault("batch" if len(shape) == 3 else "inputs", {})["signal"] = tensor
    return scene


@dataclass(frozen=True)
class Clients:
    """The command line and the Python client, at work in one folder."""

    binary: str
    client: pullback.Client
    folder: Path

    def write(self, data: bytes | str, name: str = "sample") -> str:
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def run(
        self,
        command: str,
        scene: dict[str, Any] | str,
        *options: str,
        under: tuple[str, ...] = (),
        **keys: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Runs the command line on a scene, or on a file in the folder."""
        path = self.folder / (
            scene if isinstance(scene, str) else self.write(json.dumps(scene), "scene.json")
        )
        words = [*under, str(Path(self.binary).resolve()), command, str(path), "--device", "cpu", *options]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=120, **keys)

    def evaluate(self, name: str) -> pullback.Evaluation:
        """The results of a scene file, on whose every name and bit the clients must agree."""
        done = self.run("eval", name)
        assert (done.returncode, done.stderr) == (0, "")
        printed, result = json.loads(done.stdout), self.client.evaluate(self.folder / name)
        assert printed.get("loss") == result.loss
        for group in ("outputs", "gradients"):
            assert printed[group] == {key: array.tolist() for key, array in getattr(result, group).items()}
        return result

    def read(self, **tensor: Any) -> NDArray[Any]:
        """The tensor as scenes have it. The arithmetic of `pullback.load` differs by rounding."""
        options = dict(tensor)
        names = options.pop("file", None) or options.pop("files")
        paths = self.folder / names if isinstance(names, str) else [self.folder / name for name in names]
        loaded = pullback.load(paths, **options).astype(float)
        self.write(json.dumps(holder(tensor, loaded.shape)), "scene.json")
        array = self.evaluate("scene.json").gradients["signal"]
        assert_close(loaded, array, 1e-14)
        return array

    def refusals(self, scene: dict[str, Any]) -> list[str]:
        """Each client's message."""
        done = self.run("eval", scene)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
        with fails() as caught:
            self.client.evaluate(self.folder / "scene.json")
        return [done.stderr, str(caught.value)]
