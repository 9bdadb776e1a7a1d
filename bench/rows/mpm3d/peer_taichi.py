"""The row in Taichi, with a share of the particles on each core."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import machine, peer_taichi
from harness.contract import Answer, Contender, Options

from rows.mpm3d import problem
from rows.mpm3d.kernels_taichi import Simulation
from rows.mpm3d.problem import TURNS


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu = options.device == "cpu"
    lanes = min(machine.core_count(), problem.MOST_LANES) if on_cpu else 1
    peer_taichi.start(options, lanes)
    simulation = Simulation(on_cpu, lanes)
    policy = problem.policy()

    def run() -> Answer:
        tension = problem.tensions(policy)
        simulation.tension.from_numpy(tension)
        for t in range(TURNS):
            simulation.forward(t)
        loss = simulation.score_and_seed()
        for t in reversed(range(TURNS)):
            simulation.backward(t)
        return Answer(loss, problem.gradient(tension, simulation.by_tension.to_numpy().sum(axis=0)))

    yield Contender(peer_taichi.VERSION, run)
