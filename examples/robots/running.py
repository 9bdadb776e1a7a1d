"""Teaches Gymnasium's half-cheetah or ant to run, by gradients of short rollouts, and tries it in MuJoCo."""

import argparse
import os
import time
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

# The critic is small, and numpy's threads would spin on the cores that the server needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import mujoco
import numpy as np
import pullback
import pullback.mujoco
from critic import DISCOUNT, Adam, Array, Critic, Weights

HORIZON, MEMBERS, EPISODE = 24, 24, 500  # The first and the last are in steps of 0.01 s.
WIDTH, QVEL_GAIN, EFFORT = 64, 0.1, 0.05
TRIAL_STEPS, ATTEMPTS = 1000, 5


@dataclass(frozen=True)
class Task:
    hidden: int  # The policy does not see this many first entries of qpos, which say where it is.
    posture: dict[int, tuple[float, float]]  # Targets and weights for entries of qpos and then qvel.
    tilt: list[int]  # It has fallen once these entries of qpos are longer than `most_tilt`.
    most_tilt: float
    noise: float
    rate: float
    least_speed: float  # A slower policy is thrown away.


CHEETAH_POSTURE = {1: (-0.1, 2.0), 2: (0.0, 2.0)}  # Height and pitch.
# Height, the quaternion's x, y and z, and two velocities. At top speed an ant leaps, and loses its way.
ANT_POSTURE = {2: (0.6, 2), 4: (0, 8), 5: (0, 8), 6: (0, 3), 15: (0.5, 0.25), 16: (0, 0.2)}
TASKS = {
    "half_cheetah": Task(1, CHEETAH_POSTURE, tilt=[2], most_tilt=1.6, noise=0.4, rate=3e-3, least_speed=2.5),
    "ant": Task(2, ANT_POSTURE, tilt=[4, 5], most_tilt=0.7, noise=0.3, rate=2e-3, least_speed=1.25),
}


def new_policy(sensors: int, controls: int, random: np.random.Generator) -> Weights:
    return {
        "policy_w0": random.normal(size=(WIDTH, sensors)) / sensors**0.5,
        "policy_b0": np.zeros(WIDTH),
        "policy_w1": 0.1 * random.normal(size=(controls, WIDTH)) / WIDTH**0.5,
        "policy_b1": np.zeros(controls),
    }


def starts(model: mujoco.MjModel, count: int, random: np.random.Generator) -> Array:
    """[member, qpos and then qvel], scattered as Gymnasium does."""
    qpos = model.qpos0 + random.uniform(-0.1, 0.1, (count, model.nq))
    return np.hstack([qpos, random.normal(0, 0.1, (count, model.nv))])


def as_batch(model: mujoco.MjModel, states: Array) -> dict[str, Array]:
    return {"qpos": states[:, : model.nq], "qvel": states[:, model.nq :]}


def has_fallen(task: Task, states: Array) -> Array:
    return np.asarray(np.linalg.norm(states[:, task.tilt], axis=1) > task.most_tilt)


def train(
    session: pullback.Session,
    model: mujoco.MjModel,
    task: Task,
    weights: Weights,
    gains: Array,
    iterations: int,
    random: np.random.Generator,
) -> None:
    """Each rollout goes on from the last. The critic stands for the future that its gradient cannot see."""
    adam, critic = Adam(weights, 0.7, 0.95), Critic(2 * gains, random)
    # A frame costs stiffness · (state - rest)² - forward · state + EFFORT · ctrl².
    rest, stiffness, forward = np.zeros((3, len(gains)))
    forward[model.nq] = 1
    for entry, (target, weight) in task.posture.items():
        rest[entry], stiffness[entry] = target, weight
    shares = np.append(0, (1 - DISCOUNT) * DISCOUNT ** np.arange(HORIZON))[:, None]

    now, ages = starts(model, MEMBERS, random), random.integers(EPISODE, size=MEMBERS)
    for iteration in range(iterations):
        left = 1 - iteration / iterations
        # No gradient leads from standing still to a stride, so noise has to find the first ones.
        noise = random.normal(0, task.noise * left, (MEMBERS, HORIZON // 4, model.nu)).repeat(4, axis=1)
        batch = as_batch(model, now) | {"actuation": noise}
        run = session.rollout(
            inputs=weights,
            batch=batch,
            outputs=["qpos", "qvel", "last_actuation"],
            frames="all",
            keep_tape=True,
        )
        states, ctrl = np.dstack([run.outputs["qpos"], run.outputs["qvel"]]), run.outputs["last_actuation"]

        by_state = shares * (2 * stiffness * (states - rest) - forward)
        by_state[:, -1] += DISCOUNT**HORIZON * critic.slope(states[:, -1])
        by_qpos, by_qvel = np.split(by_state, [model.nq], axis=-1)
        cotangents = {"qpos": by_qpos, "qvel": by_qvel, "last_actuation": shares * 2 * EFFORT * ctrl}
        gradients = run.vjp(cotangents, wrt=list(weights), by_member=True, keep_tape=False)
        # One hard landing can outweigh all the other members, so none counts for more than the median.
        norms = np.sqrt(sum((value**2).reshape(MEMBERS, -1).sum(axis=1) for value in gradients.values()))
        scales = 1 / np.maximum(norms, np.median(norms))
        adam.step(
            {name: np.tensordot(scales, gradients[name], 1) for name in weights},
            task.rate * (0.1 + 0.9 * left),
        )
        critic.learn(
            states,
            (states - rest) ** 2 @ stiffness - states @ forward + EFFORT * (ctrl**2).sum(axis=-1),
            random,
        )

        if (iteration + 1) % 500 == 0:
            print(f"Iteration {iteration + 1}: {np.mean(states @ forward):.2f} m/s", flush=True)
        now, ages = states[:, -1], ages + HORIZON
        ended = has_fallen(task, now) | (ages > EPISODE)
        now[ended], ages[ended] = starts(model, int(ended.sum()), random), 0


def run_here(session: pullback.Session, model: mujoco.MjModel, weights: Weights, trials: Array) -> Array:
    """Each trial's last qpos."""
    batch, settings = as_batch(model, trials), {"steps": TRIAL_STEPS}
    run = session.rollout(inputs=weights, batch=batch, settings=settings, outputs=["qpos"])
    return np.asarray(run.outputs["qpos"][:, -1])


def speeds_of(model: mujoco.MjModel, trials: Array, ends: Array) -> Array:
    return np.asarray((ends[:, 0] - trials[:, 0]) / (TRIAL_STEPS * model.opt.timestep))


def run_in_mujoco(model: mujoco.MjModel, weights: Weights, gains: Array, start: Array) -> Array:
    """The last qpos. This is all that it takes to use the policy elsewhere."""
    data = mujoco.MjData(model)
    data.qpos, data.qvel = np.split(start, [model.nq])
    for _ in range(TRIAL_STEPS):
        hidden = np.tanh(
            weights["policy_w0"] @ (gains * np.append(data.qpos, data.qvel)) + weights["policy_b0"]
        )
        data.ctrl = np.tanh(weights["policy_w1"] @ hidden + weights["policy_b1"])
        mujoco.mj_step(model, data)
    return np.array(data.qpos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot", choices=TASKS)
    parser.add_argument("--server", required=True, metavar="ADDRESS", help="a running `pullback serve`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a GIF or a PNG to write")
    parser.add_argument("--save", type=Path, metavar="FILE", help="an .npz file for the policy's weights")
    parser.add_argument("--seed", type=int, default=1, help="1 by default")
    parser.add_argument("--iterations", type=int, default=2000, help="2000 by default")
    parser.add_argument("--trials", type=int, default=16, help="runs of the trained policy, 16 by default")
    args = parser.parse_args()
    task, random = TASKS[args.robot], np.random.default_rng(args.seed)

    model = mujoco.MjModel.from_xml_path(str(files("gymnasium") / f"envs/mujoco/assets/{args.robot}.xml"))
    gains = np.append(np.arange(model.nq) >= task.hidden, np.full(model.nv, QVEL_GAIN))
    weights = new_policy(len(gains), model.nu, random)
    scene = pullback.mujoco.scene(model, steps=HORIZON)
    scene["settings"]["sensors"] = True
    scene["inputs"] |= {"qpos_gain": gains[: model.nq], "qvel_gain": gains[model.nq :], **weights}

    with pullback.connect(args.server) as client, client.session(scene) as session:
        began = time.monotonic()
        for attempt in range(1, ATTEMPTS + 1):
            train(session, model, task, weights, gains, args.iterations, random)
            # Now and then a policy learns to run only once the noise has set it off.
            checks = starts(model, MEMBERS, random)
            speed = speeds_of(model, checks, run_here(session, model, weights, checks)).mean()
            print(f"Attempt {attempt} gives {speed:.2f} m/s with no noise.")
            if speed > task.least_speed or attempt == ATTEMPTS:
                break
            weights = new_policy(len(gains), model.nu, random)
        print(f"Training took {time.monotonic() - began:.0f} s.")
        session.update(inputs=weights, settings={"steps": 300})
        if args.save:
            np.savez(args.save, allow_pickle=False, **weights)
        if args.out:
            pullback.plot.draw(session, args.out, size=260)
        trials = starts(model, args.trials, random)
        here = run_here(session, model, weights, trials)

    in_mujoco = np.array([run_in_mujoco(model, weights, gains, start) for start in trials])
    for name, ends in [("Pullback", here), ("MuJoCo", in_mujoco)]:
        speeds = speeds_of(model, trials, ends)
        falls = has_fallen(task, ends).sum()
        print(
            f"{name}: {speeds.mean():.2f} m/s, and at least {speeds.min():.2f}. {falls} of {len(ends)} fell."
        )


if __name__ == "__main__":
    main()
