"""How the time and memory of a rollout and its VJP grow at ten times the elements or the steps.

Each size has a server of its own, whose budget for a tape is too small to keep every step.
"""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pullback
from harness import fields, machine, report, server
from harness.contract import Options
from harness.timing import interleaved_medians
from pullback.v1.service_pb2 import EstimateResponse

Scene = dict[str, Any]
COLUMNS = (
    *("Simulator", "Elements", "Steps", "Time", "Peak memory"),
    *("10 × elements", "Its memory", "10 × steps", "Its memory", "Fullest tape"),
)


def _scene(simulator: str, settings: Scene, inputs: Scene, output: str, wrt: str, **keys: object) -> Scene:
    return {
        "simulator": simulator,
        "settings": {"precision": "float32", **settings},
        "inputs": inputs,
        "objective": [{"kind": "squared_distance", "output": output}],
        "wrt": [wrt],
        **keys,
    }


def _mpm(dimensions: int) -> Callable[[int, int], Scene]:
    def scene(particles: int, steps: int) -> Scene:
        """A spinning body, with two particles to a cell along each axis."""
        side = round(particles ** (1 / dimensions))
        x = 0.25 + 0.5 * (np.indices([side] * dimensions).reshape(dimensions, -1).T + 0.5) / side
        v = np.zeros_like(x)
        v[:, 0], v[:, 1] = 0.5 - x[:, 1], x[:, 0] - 0.5
        inputs = {"x": x, "v": v, "lame_mu": 10, "lame_lambda": 10, "gravity": [0] * dimensions}
        return _scene("mpm", {"grid": side, "dt": 2e-4, "steps": steps}, inputs, "x", "v")

    return scene


def _springs(nodes: int, steps: int) -> Scene:
    """A chain with a wave along it."""
    along = np.arange(nodes)
    inputs = {
        "x": np.stack([0.1 * along, 0.01 * np.sin(along / 5)], axis=1),
        "edges": np.stack([along[:-1], along[1:]], axis=1),
        "rest_length": 0.09,
        "stiffness": 100,
        "damping": 1,
    }
    return _scene("springs", {"dt": 1e-3, "steps": steps}, inputs, "v", "stiffness")


def _rigid(boxes: int, steps: int) -> Scene:
    """Tilted boxes that fall on the ground, and slide on to the end."""
    x = np.stack([np.arange(boxes) * 0.3, np.full(boxes, 0.1)], axis=1)
    inputs = {
        "x": x,
        "v": [2, 0],
        "angle": 0.3,
        "half_size": [0.05, 0.02],
        "gravity": [0, -9.8],
        "friction": 0.01,
    }
    return _scene("rigid", {"dt": 1e-3, "steps": steps, "ground": "coulomb"}, inputs, "v", "friction")


def _electric(electrodes: int, steps: int) -> Scene:
    angles = np.linspace(0, 2 * np.pi, electrodes, endpoint=False)
    inputs = {
        "x": [0.1, 0.2],
        "electrode_position": np.stack([np.cos(angles), np.sin(angles)], axis=1),
        "strength": 1 / electrodes,
        "actuation": 1,
        "damping": 2,
    }
    return _scene("electric", {"dt": 1e-4, "steps": steps}, inputs, "x", "strength")


def _bounce(particles: int, steps: int) -> Scene:
    x = np.stack([np.linspace(-1, 1, particles), np.ones(particles)], axis=1)
    settings = {"dt": 0.05, "steps": steps, "max_impacts": 32}
    inputs = {"x": x, "gravity": [0, -9.8], "restitution": 1}
    return _scene("bounce", settings, inputs, "x", "restitution")


def _balls(balls: int, steps: int) -> Scene:
    """A row of soft balls that bounce on a floor."""
    inputs = {
        "x": np.stack([np.arange(balls), np.full(balls, 0.2)], axis=1),
        "radius": 0.1,
        "gravity": [0, -9.8],
        "wall_normal": [[0, 1]],
        "contact_stiffness": 1000,
    }
    return _scene("balls", {"dt": 1e-3, "steps": steps, "contact": "soft"}, inputs, "v", "contact_stiffness")


def _wave(cells: int, steps: int) -> Scene:
    """The gradient is by the speed, since that by the height needs no history."""
    inputs = {"height": fields.smooth_noise((math.isqrt(cells),) * 2, 8, 0), "speed": 340}
    return _scene("wave", {"dx": 0.02, "dt": 2.5e-5, "steps": steps}, inputs, "height", "speed")


def _smoke(cells: int, steps: int) -> Scene:
    density, *velocity = (fields.smooth_noise((math.isqrt(cells),) * 2, 2, seed) for seed in range(3))
    inputs = {"density": density, "velocity": np.stack(velocity, axis=-1)}
    return _scene(
        "smoke", {"dt": 0.1, "steps": steps, "pressure_iterations": 6}, inputs, "density", "velocity"
    )


def _volume(voxels: int, samples: int) -> Scene:
    """It has no time, so the samples along a ray stand for the steps. The pixels grow with the voxels."""
    settings = {"resolution": round(math.sqrt(voxels / 4)), "ray_step": 1 / samples}
    inputs = {
        "density": fields.smooth_noise((round(voxels ** (1 / 3)),) * 3, 4, 0),
        "camera_angle": [0, 1, 2],
        "camera_distance": 1.5,
        "field_of_view": 0.5,
    }
    return _scene("volume", settings, inputs, "image", "density")


CASES = {
    "mpm in 2D": (_mpm(2), 6400, 256),
    "mpm in 3D": (_mpm(3), 8000, 64),
    "springs": (_springs, 1000, 1000),
    "rigid": (_rigid, 20, 1000),
    "electric": (_electric, 200, 10_000),
    "bounce": (_bounce, 500, 40),
    "balls": (_balls, 20, 500),
    "wave": (_wave, 256**2, 256),
    "smoke": (_smoke, 110**2, 100),
    "volume": (_volume, 64**3, 50),
}


@dataclass
class Size:
    session: pullback.Session
    server_pid: int
    share_of_budget: float

    def run(self) -> None:
        (gradient,) = self.session.evaluate(outputs=[]).gradients.values()
        if not np.abs(gradient).max() > 1e-12:
            raise RuntimeError("a gradient has died away, so its time would say little")

    def peak(self) -> str:
        return f"{machine.peak_memory_bytes(self.server_pid) / 2**20:,.0f} MiB"


def measure(options: Options, rounds: int, timeout_seconds: float) -> str:
    lines = []
    with (
        server.serve(options, "--tape-memory", "1024GiB") as roomy,
        pullback.connect(roomy.address) as estimator,
    ):
        for name, (make, elements, steps) in CASES.items():
            print(f"scaling, {name}", file=sys.stderr)
            scenes = [make(elements, steps), make(10 * elements, steps), make(elements, 10 * steps)]
            with ExitStack() as stack:
                sizes = [_open(options, stack, scene, estimator.estimate(scene)) for scene in scenes]
                base, *grown = interleaved_medians([size.run for size in sizes], rounds)
                line = [name, f"{elements:,}", f"{steps:,}", report.duration(base), sizes[0].peak()]
                for size, seconds in zip(sizes[1:], grown, strict=True):
                    line += [f"{seconds / base:.1f} times", size.peak()]
                fullest = max(size.share_of_budget for size in sizes)
                lines.append([*line, f"{fullest:.0%}" if fullest else "none"])
    return report.table(COLUMNS, lines, text_columns={0})


def _open(options: Options, stack: ExitStack, scene: Scene, whole: EstimateResponse) -> Size:
    has_time = "steps" in scene["settings"]
    # A simulator that fuses steps takes checkpoints under any budget.
    budget = whole.tape_bytes // (1 if whole.recomputations else 2)
    running = stack.enter_context(
        server.serve(options, *(["--tape-memory", str(budget)] if has_time else []))
    )
    client = stack.enter_context(pullback.connect(running.address))
    planned = client.estimate(scene)
    if has_time and not planned.recomputations:
        raise RuntimeError(f"a tape of {scene['simulator']} keeps every step in {budget} bytes")
    return Size(client.session(scene), running.pid, planned.tape_bytes / budget if has_time else 0)
