"""Plays a result in MuJoCo's own viewer."""

import os
import time

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from pullback._base.errors import invalid
from pullback.mujoco._scene import load_model
from pullback.mujoco._support import Model


def play(model: Model | str | os.PathLike[str], qpos: ArrayLike, *, interval: float | None = None) -> None:
    """Shows the frames `qpos` [frames, nq] in a loop, until the window is closed.

    `interval` is the seconds between two frames, by default the model's timestep.
    """
    # It needs a display, which the rest of this package does not.
    from mujoco import viewer

    model, frames = load_model(model), np.asarray(qpos, np.float64)
    if frames.ndim != 2 or frames.shape[1] != model.nq or len(frames) == 0:
        raise invalid("qpos", frames.shape, f"must have the shape [frames, {model.nq}], of one member")
    interval = model.opt.timestep if interval is None else interval
    if not interval > 0:
        raise invalid("interval", interval, "must be more than 0")
    data = mujoco.MjData(model)
    with viewer.launch_passive(model, data) as window:
        start = time.monotonic()
        while window.is_running():
            frame = int((time.monotonic() - start) / interval) % len(frames)
            with window.lock():
                data.qpos, data.time = frames[frame], frame * interval
                mujoco.mj_fwdPosition(model, data)
            window.sync()
            time.sleep(1 / 120)
