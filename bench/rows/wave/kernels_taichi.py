"""Taichi's fields and kernels.

LLVM vectorises no loop that stores to a field, but it does sums of whole vectors. So the columns are cut
into bands, and a cell of a field, [strip, row, column of a band], is a vector with a number for each band.

The rollout is linear, so the way back needs no history. It is written out as a stencil, since Taichi's own
adjoint would keep every step and scatter with atomics.
"""

import numpy as np
import taichi as ti
from harness.fields import Field

from rows.wave import problem
from rows.wave.problem import SIDE, Medium
from rows.wave.strips import STEPS_ALONE, Strips

CPU_BANDS = 32


@ti.func
def laplacian(f: ti.template(), s, i, j):
    return f[s, i - 1, j] + f[s, i + 1, j] + f[s, i, j - 1] + f[s, i, j + 1] - 4 * f[s, i, j]


@ti.data_oriented
class Simulation:
    def __init__(self, medium: Medium, strips: Strips, on_cpu: bool) -> None:
        self.on_cpu = on_cpu
        self.plain = medium.is_plain
        self.viscosity = medium.viscosity
        self.plain_factor = medium.courant**2 if self.plain else 0.0
        self.strips, self.rows = strips, strips.window_rows
        self.bands = CPU_BANDS if on_cpu else 1
        self.width = SIDE // self.bands
        # Steps take turns with each pair. `spread` is what the Laplacian is taken of.
        self.spread, self.adjoint = (self.windows(), self.windows()), (self.windows(), self.windows())
        # What the previous height takes from the next, so that a step takes one Laplacian.
        self.carry = self.windows()
        self.courant = self.windows(medium.courant)
        self.initial_height, self.target = (
            self.windows(problem.initial_height()),
            self.windows(problem.target()),
        )

    def windows(self, values: Field | float = 0.0) -> ti.MatrixField:
        """Each band has a border, which holds zeros or the next band's edge."""
        shape = (self.strips.count, self.rows + 2, self.width + 2)
        field = ti.Vector.field(self.bands, float, shape, offset=(0, -1, -1))
        if np.any(values):
            padded = np.pad(self.strips.split(values), ((0, 0), (1, 1), (1, 1)))
            columns = np.add.outer(np.arange(self.width + 2), self.width * np.arange(self.bands))
            field.from_numpy(np.ascontiguousarray(padded[:, :, columns]))
        return field

    def state(self, backward: bool) -> tuple[ti.MatrixField, ...]:
        if self.plain:
            return self.spread
        return (self.spread[0], *self.adjoint) if backward else (self.spread[0], self.carry)

    @ti.func
    def fill_borders(self, f: ti.template(), s, i):
        if ti.static(self.bands > 1):
            first, last = f[s, i, 0], f[s, i, self.width - 1]
            f[s, i, -1] = ti.Vector([0.0] + [last[band] for band in ti.static(range(self.bands - 1))])
            f[s, i, self.width] = ti.Vector([first[band] for band in ti.static(range(1, self.bands))] + [0.0])

    @ti.func
    def step_cell(self, backward: ti.template(), turn: ti.template(), s, i, j):
        now, then = ti.static(self.spread[turn], self.spread[1 - turn])
        curvature = laplacian(now, s, i, j)
        if ti.static(self.plain):
            then[s, i, j] = 2 * now[s, i, j] - then[s, i, j] + self.plain_factor * curvature
        elif ti.static(backward):
            k, adjoint = self.courant[s, i, j], self.adjoint[turn][s, i, j]
            earlier = 2 * adjoint - self.adjoint[1 - turn][s, i, j] + curvature
            self.adjoint[1 - turn][s, i, j] = earlier
            then[s, i, j] = k * (k * earlier + self.viscosity * (earlier - adjoint))
        else:
            k, h = self.courant[s, i, j], now[s, i, j]
            then[s, i, j] = 2 * h + (k + self.viscosity) * (k * curvature) - self.carry[s, i, j]
            self.carry[s, i, j] = h + self.viscosity * (k * curvature)

    @ti.kernel
    def advance(self, backward: ti.template()):
        if ti.static(self.on_cpu):
            ti.loop_config(block_dim=1)
            for s in range(self.strips.count):
                for _ in range(STEPS_ALONE // 2):
                    for turn in ti.static(range(2)):
                        for i in range(self.rows):
                            for j in range(self.width):
                                self.step_cell(backward, turn, s, i, j)
                            self.fill_borders(self.spread[1 - turn], s, i)
        else:
            for step in ti.static(range(STEPS_ALONE)):
                for i, j in ti.ndrange(SIDE, SIDE):
                    self.step_cell(backward, step % 2, 0, i, j)
        for s, i, owner, row in ti.static(self.strips.copies()):
            for f in ti.static(self.state(backward)):
                ti.loop_config(serialize=True)
                for k in range(STEPS_ALONE):
                    for j in range(-1, self.width + 1):
                        f[s, i + k, j] = f[owner, row + k, j]

    @ti.kernel
    def begin(self):
        previous = ti.static(self.state(False)[1])
        for s, i in ti.ndrange(self.strips.count, self.rows):
            for j in range(self.width):
                h, curvature = self.initial_height[s, i, j], laplacian(self.initial_height, s, i, j)
                self.spread[0][s, i, j] = h
                previous[s, i, j] = h + self.courant[s, i, j] * self.viscosity * curvature
            self.fill_borders(self.spread[0], s, i)

    @ti.kernel
    def score_and_seed(self, squares: ti.types.ndarray(ti.f32, 2)):
        for s, i in ti.ndrange(self.strips.count, self.rows):
            total = ti.Vector.zero(float, self.bands)
            for j in range(self.width):
                miss = self.spread[0][s, i, j] - self.target[s, i, j]
                total += miss * miss
                if ti.static(self.plain):
                    self.spread[0][s, i, j] = miss
                    self.spread[1][s, i, j] = miss
                else:
                    k = self.courant[s, i, j]
                    self.spread[0][s, i, j] = k * (k + self.viscosity) * miss
                    self.adjoint[0][s, i, j] = miss
                    self.adjoint[1][s, i, j] = 0
            self.fill_borders(self.spread[0], s, i)
            squares[s, i] = total.sum()

    @ti.kernel
    def finish(self, gradient: ti.types.ndarray(ti.f32, 3)):
        """Adds the gradient by the previous height to that by the height."""
        adjoint, later = ti.static(self.adjoint)
        if ti.static(not self.plain):
            for s, i in ti.ndrange(self.strips.count, self.rows):
                for j in range(self.width):
                    self.spread[0][s, i, j] = self.courant[s, i, j] * self.viscosity * later[s, i, j]
                self.fill_borders(self.spread[0], s, i)
        for s, i, j in ti.ndrange(self.strips.count, self.rows, self.width):
            total = self.spread[0][s, i, j]
            if ti.static(not self.plain):
                total = adjoint[s, i, j] - later[s, i, j] - laplacian(self.spread[0], s, i, j)
            for band in ti.static(range(self.bands)):
                gradient[s, i, band * self.width + j] = total[band]
