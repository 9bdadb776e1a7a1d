"""The row in Taichi. On a CPU, one launch takes every member forwards and back."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import machine, peer_taichi
from harness.contract import Answer, Contender, Options

from rows.mpm2d_batch import problem
from rows.mpm2d_batch.kernels_taichi import Simulation


@contextmanager
def prepare(options: Options) -> Iterator[Contender]:
    on_cpu, members = options.device == "cpu", problem.member_count(options)
    threads = min(machine.core_count(), members)
    peer_taichi.start(options, threads)
    simulation = Simulation(on_cpu, threads if on_cpu else problem.GPU_GROUP, members)
    policies = problem.policies(members)

    def run() -> Answer:
        tension = problem.tensions(policies)
        simulation.tension.from_numpy(tension)
        simulation.reset()
        if on_cpu:
            simulation.run_all()
        else:
            simulation.run_groups()
        return problem.answer(simulation.loss.to_numpy(), tension, simulation.by_tension.to_numpy())

    yield Contender(peer_taichi.VERSION, run)
