"""Taichi's fields and kernels. A state's cell is the velocity, the density and a spare.

LLVM vectorises no loop that stores to a field, but it does sums of whole vectors. So on a CPU the padded
columns are cut into bands, and a cell of the pressure is a vector with a number for each band.

The way back is written out. The projection is its own transpose, and Taichi's adjoint would keep every sweep.
"""

import numpy as np
import taichi as ti
from taichi.math import vec2, vec4

from rows.smoke import padding, problem
from rows.smoke.padding import BORDER, PADDED
from rows.smoke.problem import DT, REACH, SIDE, STEPS, SWEEPS

CPU_BANDS = 16
END = BORDER + SIDE
# Cotangents follow the history in `states`, and take turns with two places.
COTANGENTS = STEPS + 1


@ti.func
def source_of(i, j, here):
    """The first corner, and the way from it along each axis."""
    x, y = REACH - DT * here[0], REACH - DT * here[1]
    return i + int(x) - REACH, j + int(y) - REACH, x - int(x), y - int(y)


@ti.data_oriented
class Simulation:
    """A function's outermost loops run in parallel when they are the kernel's outermost too."""

    def __init__(self, on_cpu: bool) -> None:
        self.on_cpu = on_cpu
        self.bands = CPU_BANDS if on_cpu else 1
        self.width = PADDED // self.bands
        # A loop is over rows and their parts. On a CPU, a row is one part.
        self.parts, self.span = (1, SIDE) if on_cpu else (SIDE, 1)
        self.states = vec4.field(shape=(COTANGENTS + 2, PADDED, PADDED))
        self.first, *self.pressures = (
            ti.Vector.field(self.bands, float, (PADDED, self.width + 2), offset=(0, -1)) for _ in range(3)
        )
        self.initial_density, self.target = (ti.field(float, (SIDE, SIDE)) for _ in range(2))
        self.initial_density.from_numpy(problem.initial_density())
        self.target.from_numpy(problem.target())
        self.border, self.reached = (ti.Vector.field(4, int, len(padding.copies(n))) for n in (BORDER, REACH))
        self.border.from_numpy(padding.copies(BORDER))
        self.reached.from_numpy(padding.copies(REACH))
        self.set_start(np.pad(padding.padded(problem.initial_velocity()), ((0, 0), (0, 0), (0, 2))))

    @ti.kernel
    def set_start(self, state: ti.types.ndarray(vec4, 2)):
        for i, j in state:
            self.states[0, i, j] = state[i, j]

    @ti.func
    def sample(self, t, i, j):
        f = ti.static(self.states)
        a, b, x, y = source_of(i, j, f[t, i, j])
        low = f[t, a, b] + y * (f[t, a, b + 1] - f[t, a, b])
        high = f[t, a + 1, b] + y * (f[t, a + 1, b + 1] - f[t, a + 1, b])
        return low + x * (high - low)

    @ti.func
    def add(self, slot, i, j, share):
        if ti.static(self.on_cpu):
            self.states[slot, i, j] = self.states[slot, i, j] + share
        else:
            self.states[slot, i, j] += share

    @ti.func
    def sample_back(self, t, given, total, i, j):
        f = ti.static(self.states)
        a, b, x, y = source_of(i, j, f[t, i, j])
        g = f[given, i, j]
        low_slope = f[t, a, b + 1] - f[t, a, b]
        twist = f[t, a + 1, b + 1] - f[t, a + 1, b] - low_slope
        by_x, by_y = g.dot(f[t, a + 1, b] - f[t, a, b] + y * twist), g.dot(low_slope + x * twist)
        high = x * g
        low = g - high
        self.add(total, a, b, low - y * low)
        self.add(total, a, b + 1, y * low)
        self.add(total, a + 1, b, high - y * high)
        self.add(total, a + 1, b + 1, y * high)
        self.add(total, i, j, -DT * vec4(by_x, by_y, 0, 0))

    @ti.func
    def fill_borders(self, p: ti.template(), i):
        if ti.static(self.bands > 1):
            first, last = p[i, 0], p[i, self.width - 1]
            p[i, -1] = ti.Vector([0.0] + [last[band] for band in ti.static(range(self.bands - 1))])
            p[i, self.width] = ti.Vector([first[band] for band in ti.static(range(1, self.bands))] + [0.0])

    @ti.func
    def project(self, t):
        f = ti.static(self.states)
        for copy in range(self.border.shape[0]):
            i, j, a, b = self.border[copy]
            f[t, i, j] = f[t, a, b]
        for i, part in ti.ndrange((1, PADDED - 1), self.width // self.band_span):
            for k in range(part * self.band_span, (part + 1) * self.band_span):
                outflow = ti.Vector.zero(float, self.bands)
                for band in ti.static(range(self.bands)):
                    # At either end of a row this reads the next row, into a ring that nothing needs.
                    j = band * self.width + k
                    outflow[band] = (
                        f[t, i + 1, j][0] - f[t, i - 1, j][0] + f[t, i, j + 1][1] - f[t, i, j - 1][1]
                    )
                self.first[i, k] = -0.125 * outflow
            self.fill_borders(self.first, i)
        for sweep in ti.static(range(1, SWEEPS)):
            p, result = ti.static(self.pressure(sweep - 1), self.pressure(sweep))
            for i, part in ti.ndrange((1 + sweep, PADDED - 1 - sweep), self.width // self.band_span):
                for k in range(part * self.band_span, (part + 1) * self.band_span):
                    result[i, k] = self.first[i, k] + 0.25 * (
                        p[i - 1, k] + p[i + 1, k] + p[i, k - 1] + p[i, k + 1]
                    )
                self.fill_borders(result, i)
        last = ti.static(self.pressure(SWEEPS - 1))
        for i, k in ti.ndrange((BORDER - REACH, END + REACH), self.width):
            along_x, along_y = (
                0.5 * (last[i + 1, k] - last[i - 1, k]),
                0.5 * (last[i, k + 1] - last[i, k - 1]),
            )
            for band in ti.static(range(self.bands)):
                j = band * self.width + k
                here = f[t, i, j]
                f[t, i, j].xy = here.xy - vec2(along_x[band], along_y[band])

    @property
    def band_span(self) -> int:
        return self.width if self.on_cpu else 1

    def pressure(self, sweep: int) -> ti.MatrixField:
        return self.pressures[sweep % 2] if sweep else self.first

    @ti.func
    def step(self, t):
        for i, part in ti.ndrange((BORDER, END), self.parts):
            for j in range(BORDER + part * self.span, BORDER + (part + 1) * self.span):
                self.states[t + 1, i, j] = self.sample(t, i, j)
            if t == 0:
                for j in range(part * self.span, (part + 1) * self.span):
                    self.states[1, i, BORDER + j][2] = self.initial_density[i - BORDER, j]
        self.project(t + 1)

    @ti.func
    def advect_back(self, t):
        """Leaves state t's cotangent in the place that t's parity gives."""
        given, total = COTANGENTS + (t + 1) % 2, COTANGENTS + t % 2
        for i, j in ti.ndrange(PADDED, PADDED):
            self.states[total, i, j] = vec4(0)
        for i, part in ti.ndrange((BORDER, END), self.parts):
            for j in range(BORDER + part * self.span, BORDER + (part + 1) * self.span):
                self.sample_back(t, given, total, i, j)
        for copy in range(self.reached.shape[0]):
            i, j, a, b = self.reached[copy]
            self.add(total, a, b, self.states[total, i, j])

    @ti.kernel
    def forward(self, first: int, count: ti.template()):
        if ti.static(count == 1):
            self.step(first)
        else:
            ti.loop_config(serialize=True)
            for t in range(first, first + count):
                self.step(t)

    @ti.kernel
    def score_and_seed(self) -> ti.f64:
        loss = ti.f64(0.0)
        for i, j in ti.ndrange((BORDER, END), (BORDER, END)):
            miss = self.sample(STEPS, i, j)[2] - self.target[i - BORDER, j - BORDER]
            self.states[COTANGENTS + (STEPS + 1) % 2, i, j] = vec4(0, 0, miss, 0)
            loss += 0.5 * miss * miss
        return loss

    @ti.kernel
    def backward(self, first: int, count: ti.template()):
        if ti.static(count == 1):
            self.advect_back(STEPS - first)
            self.project(COTANGENTS + (STEPS - first) % 2)
        else:
            ti.loop_config(serialize=True)
            for done in range(first, first + count):
                self.advect_back(STEPS - done)
                self.project(COTANGENTS + (STEPS - done) % 2)

    @ti.kernel
    def finish(self, gradient: ti.types.ndarray(vec2, 2)):
        self.advect_back(0)
        for i, j in gradient:
            gradient[i, j] = self.states[COTANGENTS, BORDER + i, BORDER + j].xy
