"""A search for the direction in which two convex geoms are farthest apart. It has no derivative."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *

MOST_POINTS = 96
MOST_FACETS = 2 * MOST_POINTS
PRECISION = 1e-10  # As a share of the geoms' size.
MOST_DOUBT = 1e-5  # Likewise, of a depth at which the search has used all its points.

# Points of the set of differences, the first geom's points less the second's, which holds 0 if they overlap.
probe_point: Field[MOST_POINTS, 3]
probe_heading: Field[MOST_POINTS, 3]  # Where that point is the farthest.
facet_probes: Field[MOST_FACETS, 3]  # The triangles of their hull.
facet_plane: Field[MOST_FACETS, 4]  # A normal, and the height along it.
torn_edge: Field[MOST_FACETS, 2]


def frozen(x):
    """The same value with no derivative."""
    return floor(x * 2.0**80) / 2.0**80


def probe(n, a, b, heading):
    arms = farthest_point(a, heading) - farthest_point(b, -heading)
    probe_heading[n], probe_point[n] = heading, frozen(arms + (geom_centre[a] - geom_centre[b]))
    return probe_point[n]


def nearest_of_simplex(new, p, q, r):
    """The point nearest to 0 on the edges and triangles at `new`, and the other corners that it needs."""
    nearest, first, second = new, new, new
    for _ in range(3):
        u, v = p - new, q - new
        if dot(u, new) < 0:
            point = new + min(-dot(u, new) / dot(u, u), 1) * u
            if dot(point, point) < dot(nearest, nearest):
                nearest, first, second = point, p, p
        normal = cross(u, v)
        area, s, t = dot(normal, normal), dot(normal, cross(v, new)), dot(normal, cross(new, u))
        if s > 0 and t > 0 and s + t < area:
            point = dot(normal, new) / area * normal
            if dot(point, point) < dot(nearest, nearest):
                nearest, first, second = point, p, q
        p, q, r = q, r, p
    return nearest, first, second


def search_outside(a, b, reach, slack):
    """Gilbert, Johnson and Keerthi's search: the widest gap that it proved, its normal, and the triangle
    of differences that is nearest to 0. It stops at a gap beyond reach."""
    nearest = frozen(geom_centre[a] - geom_centre[b])
    nearest = nearest if norm(nearest) > TINY else vec(0.0, 0, 1)
    gap, normal, p, q, r, count = -UNBOUNDED, zeros(3), zeros(3), zeros(3), zeros(3), 0
    for n in range(MOST_POINTS):
        new, count = probe(n, a, b, -unit(nearest)), n + 1
        if dot(unit(nearest), new) > gap:
            gap, normal = dot(unit(nearest), new), -unit(nearest)
        if n == 0:
            p, q, r = new, new, new
        closer, first, second = nearest_of_simplex(new, p, q, r)
        is_stuck = n > 0 and (norm(closer) >= norm(nearest) or norm(nearest) - gap <= 1e-3 * slack)
        if gap > reach or is_stuck or norm(closer) <= 1e-3 * slack:
            break
        nearest, p, q, r = closer, first, second, new
    probes = vec(0, 0, 0)
    for n in range(min(count, MOST_POINTS)):
        for i in range(3):
            if all(probe_point[n] == (r, p, q)[i]):
                probes[i] = n
    return gap, normal, probes


def shares_of(probes):
    """The weights of a triangle's corners that give the point nearest to 0. Corners may be repeated."""
    first = probe_point[probes[0]]
    u, v = probe_point[probes[1]] - first, probe_point[probes[2]] - first
    normal, s, t = cross(u, v), -dot(u, first) / max(dot(u, u), 1e-100), 0.0
    if dot(normal, normal) > 1e-28 * dot(u, u) * dot(v, v):
        s, t = vec(dot(normal, cross(v, first)), dot(normal, cross(first, u))) / dot(normal, normal)
    return vec(1 - s - t, s, t)


def probes_of(f):
    return vec(int(facet_probes[f, 0]), int(facet_probes[f, 1]), int(facet_probes[f, 2]))


def set_facet(f, i, j, k):
    normal = cross(probe_point[j] - probe_point[i], probe_point[k] - probe_point[i])
    normal /= max(norm(normal), 1e-100)
    facet_probes[f], facet_plane[f] = vec(i, j, k), vec(normal, dot(normal, probe_point[i]))


def grow_hull(n, count, slack):
    """Replaces the facets that probe n is over by a cone from it, and returns how many there then are."""
    kept, torn = 0, 0
    for f in range(min(count, MOST_FACETS)):
        corners, plane = facet_probes[f], facet_plane[f]
        if dot(plane[:3], probe_point[n]) - plane[3] > 1e-3 * slack and torn + 3 <= MOST_FACETS:
            for i in range(3):
                torn_edge[torn + i] = vec(corners[i], corners[(i + 1) % 3])
            torn += 3
        else:
            facet_probes[kept], facet_plane[kept], kept = corners, plane, kept + 1
    for e in range(min(torn, MOST_FACETS)):
        (start, end), is_border = torn_edge[e], kept < MOST_FACETS
        for m in range(min(torn, MOST_FACETS)):
            is_border = is_border and not (torn_edge[m, 0] == end and torn_edge[m, 1] == start)
        if is_border:
            set_facet(kept, int(start), int(end), n)
            kept += 1
    return kept


def search_inside(a, b, slack):
    """Grows a hull of differences at its facet nearest to 0, until that is on their surface."""
    heading, count, least, doubt = frozen(geom_axis[b]), 2, 0.0, UNBOUNDED
    for n in range(MOST_POINTS):
        new = probe(n, a, b, heading)
        if n == 0:
            heading = -heading
        elif n == 1:
            # Toward a point within, so that the first triangle has an area.
            line = new - probe_point[0]
            heading = unit(cross(line, vec(1.0, 0, 0) if abs(line[0]) < norm(line) / 2 else vec(0.0, 1, 0)))
            heading *= signs(dot(heading, frozen(geom_centre[a] - geom_centre[b]) - new))
        else:
            doubt = min(doubt, dot(heading, new) - least) if n > 2 else doubt
            if n == 2:
                for f in range(2):
                    set_facet(f, f, 1 - f, 2)
            elif dot(heading, new) - least <= slack:
                break
            else:
                count = grow_hull(n, count, slack)
            least = UNBOUNDED
            for f in range(min(count, MOST_FACETS)):
                if facet_plane[f, 3] < least:
                    least, heading = facet_plane[f, 3], facet_plane[f, :3]
    # Far short of the surface, the nearest facet may be on another side than the nearest point.
    assert doubt <= MOST_DOUBT / PRECISION * slack, (
        "geom %d is so deep in another that no contact is found; start them apart, or take a smaller dt" % b
    )
    # Of the triangles of a flat face, the one that 0 is under.
    most, probes = -UNBOUNDED, vec(0, 0, 0)
    for f in range(min(count, MOST_FACETS)):
        if facet_plane[f, 3] <= least + 1e-3 * slack and dot(facet_plane[f, :3], heading) > 1 - 1e-9:
            share = min(shares_of(probes_of(f)))
            if share > most:
                most, probes = share, probes_of(f)
    return heading, probes
