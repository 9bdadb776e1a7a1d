"""The scene and the loss that every contender shares. The loss is the sum of the members' last qpos[0]."""

from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

MEMBERS = 64
STEPS = 32
# A difference is wrong for a member whose contact begins within its step, since the force jumps there.
STRAYS = 4
# By then each model has landed.
SETTLING_SECONDS = 0.6


@dataclass(frozen=True)
class Robots:
    model: Any
    qpos: NDArray[np.float64]
    qvel: NDArray[np.float64]
    controls: NDArray[np.float64]


def robots(name: str, members: int = MEMBERS, steps: int = STEPS) -> Robots:
    path = distribution("gymnasium").locate_file(f"gymnasium/envs/mujoco/assets/{name}.xml")
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    # The humanoid names PGS, which is slower and does not converge.
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    random = np.random.default_rng(0)
    low, high = model.actuator_ctrlrange.T
    starts = [mujoco.MjData(model) for _ in range(members)]
    for data in starts:
        mujoco.mj_integratePos(model, data.qpos, random.uniform(-1, 1, model.nv), 0.01)
        while data.time < SETTLING_SECONDS:
            data.ctrl = 0.3 * random.uniform(low, high)
            mujoco.mj_step(model, data)
    qpos, qvel = np.array([data.qpos for data in starts]), np.array([data.qvel for data in starts])
    return Robots(model, qpos, qvel, random.uniform(low, high, (members, steps, model.nu)))
