"""Finds the torques that bring the tip of an arm, from a URDF file, to rest at a target."""

import argparse
from pathlib import Path

import mujoco
import numpy as np
import pullback
import pullback.mujoco

STEPS, TARGET = 150, [-0.3, -0.5, 0.3]


def arm() -> mujoco.MjModel:
    """URDF has no motors, sites or time step, so MuJoCo's editor adds them."""
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("arm.urdf")))
    spec.option.timestep = 0.01
    spec.body("hand").add_site(name="tip", pos=[0.12, 0, 0])
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
    for geom in spec.geoms:
        geom.conaffinity = geom.type == mujoco.mjtGeom.mjGEOM_PLANE  # Links meet only the floor.
    for joint in spec.joints:
        motor = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.gear[0] = joint.actfrcrange[1]  # A control of 1 is the file's `effort`.
    for body in spec.bodies:
        body.gravcomp = 1  # An arm's own controller bears its weight.
    return spec.compile()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a GIF or a PNG to write")
    args = parser.parse_args()

    model = arm()
    scene = pullback.mujoco.scene(model, steps=STEPS)
    scene["inputs"]["actuation"] = np.zeros((STEPS, model.nu))
    last = list(range(STEPS - 20, STEPS + 1))
    scene["objective"] = [
        {"kind": "squared_distance", "output": "site_xpos", "target": TARGET, "frames": last, "weight": 30},
        {"kind": "squared_distance", "output": "qvel", "frames": last, "weight": 1},
        {"kind": "squared_distance", "output": "qvel", "frames": "all", "weight": 0.002},
        {"kind": "squared_distance", "input": "actuation", "weight": 0.1},
    ]
    scene["optimizer"] = {"method": "lbfgs", "variables": ["actuation"], "iterations": 150}

    with pullback.connect(args.server) as client, client.session(scene) as session:
        best = session.optimize().best_inputs
        session.update(inputs=best)
        tip = session.rollout(outputs=["site_xpos"], frames="all").outputs["site_xpos"][:, 0]
        start, end = 1000 * np.linalg.norm(tip[[0, -1]] - TARGET, axis=1)
        speed = 1000 * np.linalg.norm(tip[-1] - tip[-2]) / model.opt.timestep
        print(f"The tip starts {start:.0f} mm from the target.")
        print(f"It ends {end:.2f} mm from it, at {speed:.1f} mm/s.")
        if args.out:
            pullback.plot.draw(session, args.out, target=TARGET, size=300)

    data = mujoco.MjData(model)
    for control in best["actuation"]:
        data.ctrl = control
        mujoco.mj_step(model, data)
    mujoco.mj_kinematics(model, data)
    print(f"In MuJoCo it ends {1000 * np.linalg.norm(data.site('tip').xpos - TARGET):.2f} mm from it.")


if __name__ == "__main__":
    main()
