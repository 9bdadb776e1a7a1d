"""Warp's kernels. A bundle of rays goes forwards and at once back, while its cells are cached.

On a CPU a bundle is a column of pixels, whose rays advance together and so read the table in order.
The way back is written out, since Warp's adjoint would add to the gradient number by number, with atomics.
"""

from types import SimpleNamespace

import warp as wp
from harness.peer_warp import MODULE_OPTIONS, dense

from rows.volume.mirror import BORDER, HALF, TALL, WIDE
from rows.volume.problem import RAY_STEP, RESOLUTION, SIDE

wp.set_module_options(MODULE_OPTIONS)

Cell = wp.types.vector(8, float)
Table = wp.array[Cell]
Cells = wp.array[int]
Numbers = wp.array[float]
Ramps = wp.types.matrix((4, 8), float)
SLAB = WIDE * TALL


@wp.func
def weights_at(x: float, z: float, y: float, ramps: Ramps):
    """Those within the near cell, then within the far."""
    weights = wp.cw_mul(ramps[0] + z * ramps[1], ramps[2] + y * ramps[3])
    return weights - x * weights, x * weights


@wp.func
def voxel_pair(density: wp.array3d[float], x: int, z: int, y: int):
    pair = wp.vec2()
    if z >= BORDER and z < BORDER + SIDE and y <= HALF:
        pair = wp.vec2(density[x, HALF - 1 + y, z - BORDER], density[x, HALF - y, z - BORDER])
    return pair


@wp.kernel
def tabulate(density: wp.array3d[float], table: wp.array3d[Cell]):
    x, z = wp.tid()
    a, c = voxel_pair(density, x, z, 0), voxel_pair(density, x, z + 1, 0)
    for y in range(TALL):
        b, d = voxel_pair(density, x, z, y + 1), voxel_pair(density, x, z + 1, y + 1)
        table[x, z, y] = Cell(a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1])
        a = b
        c = d


def build(on_cpu: bool, lanes: int) -> SimpleNamespace:
    """Each lane adds to a table of its own."""
    bundle = RESOLUTION // 2 if on_cpu else 1

    @wp.func
    def add(table: Table, cell: int, share: Cell):
        if wp.static(on_cpu):
            table[cell] = table[cell] + share
        else:
            wp.atomic_add(table, cell, share)

    @wp.func
    def locate(ray: Numbers, first: int, k: int, slot: int, cell: Cells, way: Numbers):
        """Finds sample k of each ray, in a loop that vectorises. A ray that has ended gets a cell of -1."""
        for r in range(bundle):
            at, to = 9 * first + r, 3 * slot + r
            x = ray[at] + float(k) * ray[at + 3 * bundle]
            z = ray[at + bundle] + float(k) * ray[at + 4 * bundle]
            y = ray[at + 2 * bundle] + float(k) * ray[at + 5 * bundle]
            index = int(wp.floor(x) * float(SLAB) + wp.floor(z) * float(TALL) + wp.floor(y))
            cell[slot + r] = wp.where(float(k) < ray[at + 6 * bundle], index, -1)
            way[to] = x - wp.floor(x)
            way[to + bundle] = z - wp.floor(z)
            way[to + 2 * bundle] = y - wp.floor(y)

    @wp.func
    def sample(slot: int, r: int, cell: Cells, way: Numbers, ramps: Ramps, table: Table, total: Table):
        c, at = cell[slot + r], 3 * slot + r
        if c >= 0:
            near, far = weights_at(way[at], way[at + bundle], way[at + 2 * bundle], ramps)
            sum_so_far = total[slot + r] + wp.cw_mul(near, table[c])
            total[slot + r] = sum_so_far + wp.cw_mul(far, table[(c + SLAB) & 0xFFFFFF])

    @wp.func
    def sample_back(slot: int, r: int, cell: Cells, way: Numbers, ramps: Ramps, adjoint: Table, total: Table):
        c, at = cell[slot + r], 3 * slot + r
        if c >= 0:
            near, far = weights_at(way[at], way[at + bundle], way[at + 2 * bundle], ramps)
            near_share, far_share = wp.cw_mul(near, total[slot + r]), wp.cw_mul(far, total[slot + r])
            add(adjoint, c, near_share)
            add(adjoint, (c + SLAB) & 0xFFFFFF, far_share)

    @wp.kernel
    def march(
        rays: Numbers,
        tables: Table,
        adjoints: Table,
        ramps: Ramps,
        cells: Cells,
        ways: Numbers,
        totals: Table,
        squares: Numbers,
    ):
        """`rays` is [bundle, the nine numbers of `Rays`, ray]. `cells`, `ways` and `totals` are scratch."""
        index = wp.tid()
        # The masks show the compiler that no index is negative, and so none needs wrapping.
        first = (index & wp.static(0x3FFF if on_cpu else 0xFFFFFF)) * bundle
        slot = first * wp.static(0 if on_cpu else 1)
        ray, table, adjoint = dense(rays), dense(tables), dense(adjoints)
        cell, way, total = dense(cells), dense(ways), dense(totals)
        longest = int(0)  # noqa: RUF046, UP018  A bare literal would be a constant.
        for r in range(bundle):
            total[slot + r] = Cell()
            longest = wp.max(longest, int(ray[9 * first + 6 * bundle + r]))
        for k in range(longest):
            locate(ray, first, k, slot, cell, way)
            for r in range(bundle):
                sample(slot, r, cell, way, ramps, table, total)
        square = float(0.0)  # noqa: UP018
        for r in range(bundle):
            s = total[slot + r]
            upper = RAY_STEP * (s[0] + s[2] + s[4] + s[6]) - ray[9 * first + 7 * bundle + r]
            lower = RAY_STEP * (s[1] + s[3] + s[5] + s[7]) - ray[9 * first + 8 * bundle + r]
            square += upper * upper + lower * lower
            total[slot + r] = RAY_STEP * Cell(upper, lower, upper, lower, upper, lower, upper, lower)
        squares[index] = square
        for k in range(longest):
            locate(ray, first, k, slot, cell, way)
            for r in range(bundle):
                sample_back(slot, r, cell, way, ramps, adjoint, total)

    @wp.func
    def pairs_at(adjoints: wp.array4d[Cell], x: int, z: int, y: int):
        """What the cells of layer y hold for the voxels at z: those in that layer, then in the next."""
        total = wp.vec4()
        for lane in range(lanes):
            own = adjoints[lane, x, z, y]
            before = adjoints[lane, x, z - 1, y]
            total += wp.vec4(own[0] + before[4], own[1] + before[5], own[2] + before[6], own[3] + before[7])
        return total

    @wp.kernel
    def collect(adjoints: wp.array4d[Cell], gradient: wp.array3d[float]):
        x, z = wp.tid()
        middle = pairs_at(adjoints, x, z + BORDER, 0)
        upper, lower = middle[2] + middle[1], middle[3] + middle[0]
        for y in range(HALF):
            pairs = pairs_at(adjoints, x, z + BORDER, y + 1)
            gradient[x, HALF + y, z] = upper + pairs[0]
            gradient[x, HALF - 1 - y, z] = lower + pairs[1]
            upper = pairs[2]
            lower = pairs[3]

    return SimpleNamespace(bundle=bundle, tabulate=tabulate, march=march, collect=collect)
