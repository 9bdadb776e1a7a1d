"""The row in MJX, in float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import mujoco
from harness import peer_jax
from harness.contract import Answer, Contender, Options
from mujoco import mjx

from rows.cheetah import problem


@contextmanager
def prepare(options: Options, name: str = "half_cheetah") -> Iterator[Contender]:
    robots = problem.robots(name)
    robots.model.opt.iterations, robots.model.opt.ls_iterations = 1, 4

    def last_position(controls, qpos, qvel):
        model = mjx.put_model(robots.model)
        start = mjx.make_data(model).replace(qpos=qpos, qvel=qvel)
        step = lambda data, control: (mjx.step(model, data.replace(ctrl=control)), None)  # noqa: E731
        return jax.lax.scan(step, start, controls)[0].qpos[0]

    def loss(*arguments):
        return jax.vmap(last_position)(*arguments).sum()

    with peer_jax.plain(loss, (robots.controls, robots.qpos, robots.qvel), options) as contender:
        why = "it runs backwards only with one iteration of its solver"

        def run() -> Answer:
            answer = contender.run()
            return Answer(answer.loss, answer.gradient.reshape(problem.MEMBERS, -1), approximation=why)

        yield Contender(mujoco.__version__, run)
