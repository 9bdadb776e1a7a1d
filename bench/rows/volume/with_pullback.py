"""The row in Pullback, timed from a Python client through gRPC on loopback."""

from contextlib import AbstractContextManager

from harness import evaluation
from harness.contract import Contender, Options

from rows.volume import problem


def prepare(options: Options) -> AbstractContextManager[Contender]:
    scene = {
        "simulator": "volume",
        "settings": {
            "precision": "float32",
            "resolution": problem.RESOLUTION,
            "ray_step": problem.RAY_STEP,
            "shading": "sum",
        },
        "inputs": {
            "density": problem.density(),
            "camera_angle": problem.CAMERA_ANGLES,
            "camera_distance": problem.CAMERA_DISTANCE,
            "field_of_view": problem.FIELD_OF_VIEW,
        },
    }
    return evaluation.fit(options, scene, output="image", target=problem.targets(), wrt="density")
