"""Taichi's fields and kernels. A bundle of rays goes forwards and at once back, while its cells are cached.

On a CPU a bundle is a column of pixels, whose rays advance together and so read the table in order.
The way back is written out, since Taichi's adjoint would add to the gradient number by number, with atomics.
"""

import taichi as ti
from taichi.math import vec2, vec3, vec4

from rows.volume import mirror, problem
from rows.volume.mirror import BORDER, CELLS, HALF, TALL, WIDE
from rows.volume.problem import RAY_STEP, RESOLUTION, SIDE

Cell = ti.types.vector(8, ti.f32)
SLAB = WIDE * TALL


@ti.data_oriented
class Simulation:
    """Each lane adds to a table of its own."""

    def __init__(self, on_cpu: bool, lanes: int) -> None:
        self.on_cpu, self.lanes = on_cpu, lanes
        rays = mirror.rays()
        self.rays = rays.samples.size
        self.first_sample, self.stride = vec3.field(shape=self.rays), vec3.field(shape=self.rays)
        self.samples, self.target = ti.field(int, self.rays), vec2.field(shape=self.rays)
        self.density = ti.field(float, (SIDE,) * 3)
        self.table, self.adjoints = Cell.field(shape=CELLS), Cell.field(shape=(lanes, CELLS))
        for field, values in zip(
            (self.first_sample, self.stride, self.samples, self.target), rays, strict=True
        ):
            field.from_numpy(values.reshape(self.rays, *values.shape[3:]))
        self.density.from_numpy(problem.density())
        self.ramps = Cell.field(shape=4)
        self.ramps.from_numpy(mirror.RAMPS)
        self.bundle = RESOLUTION // 2 if on_cpu else 1
        # For each ray under way, its sum and later its cotangent.
        self.totals = Cell.field(shape=(lanes if on_cpu else self.rays, self.bundle))

    @ti.func
    def stencil_at(self, ray, k):
        """The first of two cells, and the weights within each."""
        p = self.first_sample[ray] + k * self.stride[ray]
        corner, way = int(p), p - ti.floor(p)
        weights = (self.ramps[0] + way[1] * self.ramps[1]) * (self.ramps[2] + way[2] * self.ramps[3])
        far = way[0] * weights
        return corner[0] * SLAB + corner[1] * TALL + corner[2], weights - far, far

    @ti.func
    def voxel_pair(self, x, z, y):
        pair = vec2(0)
        if BORDER <= z < BORDER + SIDE and y <= HALF:
            pair = vec2(self.density[x, HALF - 1 + y, z - BORDER], self.density[x, HALF - y, z - BORDER])
        return pair

    @ti.kernel
    def tabulate(self):
        for x, z in ti.ndrange(SIDE, WIDE):
            a, c = self.voxel_pair(x, z, 0), self.voxel_pair(x, z + 1, 0)
            for y in range(TALL):
                b, d = self.voxel_pair(x, z, y + 1), self.voxel_pair(x, z + 1, y + 1)
                self.table[(x + BORDER) * SLAB + z * TALL + y] = Cell(a, b, c, d)
                a, c = b, d
        ti.loop_config(block_dim=512)
        for cell in range(CELLS):
            for lane in ti.static(range(self.lanes)):
                self.adjoints[lane, cell] = 0

    @ti.func
    def march_bundle(self, lane, slot, first):
        longest = 0
        for r in range(self.bundle):
            self.totals[slot, r] = 0
            longest = max(longest, self.samples[first + r])
        for k in range(longest):
            for r in range(self.bundle):
                if k < self.samples[first + r]:
                    cell, near, far = self.stencil_at(first + r, k)
                    sample = near * self.table[cell] + far * self.table[cell + SLAB]
                    self.totals[slot, r] = self.totals[slot, r] + sample
        squares = 0.0
        for r in range(self.bundle):
            total = self.totals[slot, r]
            miss = RAY_STEP * (total[0:2] + total[2:4] + total[4:6] + total[6:8]) - self.target[first + r]
            self.totals[slot, r] = RAY_STEP * Cell(miss, miss, miss, miss)
            squares += miss.norm_sqr()
        for k in range(longest):
            for r in range(self.bundle):
                if k < self.samples[first + r]:
                    cell, near, far = self.stencil_at(first + r, k)
                    self.add(lane, cell, near * self.totals[slot, r], far * self.totals[slot, r])
        return squares

    @ti.func
    def add(self, lane, cell, near, far):
        if ti.static(self.on_cpu):
            sums = self.adjoints[lane, cell] + near, self.adjoints[lane, cell + SLAB] + far
            self.adjoints[lane, cell] = sums[0]
            self.adjoints[lane, cell + SLAB] = sums[1]
        else:
            self.adjoints[lane, cell] += near
            self.adjoints[lane, cell + SLAB] += far

    @ti.kernel
    def march(self) -> ti.f64:
        loss = ti.f64(0.0)
        if ti.static(self.on_cpu):
            ti.loop_config(block_dim=1)
            for lane in range(self.lanes):
                squares = ti.f64(0.0)
                bundles = self.rays // self.bundle
                for index in range(lane * bundles // self.lanes, (lane + 1) * bundles // self.lanes):
                    squares += self.march_bundle(lane, lane, index * self.bundle)
                loss += 0.5 * squares
        else:
            for ray in range(self.rays):
                loss += 0.5 * self.march_bundle(0, ray, ray)
        return loss

    @ti.func
    def pairs_at(self, cell):
        """What a layer's cells hold for the voxels at one z: those in that layer, then in the next."""
        total = vec4(0)
        for lane in ti.static(range(self.lanes)):
            own, before = self.adjoints[lane, cell], self.adjoints[lane, cell - TALL]
            total += own[0:4] + before[4:8]
        return total

    @ti.kernel
    def collect(self, gradient: ti.types.ndarray(ti.f32, 3)):
        for x, z in ti.ndrange(SIDE, SIDE):
            first = (x + BORDER) * SLAB + (z + BORDER) * TALL
            middle = self.pairs_at(first)
            from_below = middle.zw + middle.yx
            for y in range(HALF):
                pairs = self.pairs_at(first + y + 1)
                gradient[x, HALF + y, z] = from_below[0] + pairs[0]
                gradient[x, HALF - 1 - y, z] = from_below[1] + pairs[1]
                from_below = pairs.zw
