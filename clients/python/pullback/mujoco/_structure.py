"""The tables of core/simulators/articulated/structure.py, which follow from a model's integers."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pullback.mujoco._support import MJ, Model, is_disabled

Tables = dict[str, Any]
Paths = Sequence[list[int]]

# The most contacts of each collider, by 10 times the first geom's type plus the second's.
_CONTACTS = {2: 1, 3: 2, 4: 1, 5: 4, 6: 4, 7: 4, 22: 1, 23: 1, 25: 1, 26: 1, 33: 2, 36: 2, 66: 8}
# Likewise for those that match its native search for convex shapes, and not its older one.
_SEARCHED = {24: 1, 27: 1, 34: 1, 35: 2, 37: 2, 44: 1, 45: 1, 46: 1, 47: 1, 55: 4, 56: 4, 57: 4, 67: 4, 77: 4}


class _Collision(NamedTuple):
    first: int
    second: int
    pair: int
    dim: int


def _starts(counts: Iterable[int]) -> Any:
    return np.cumsum([0, *counts])[:-1]


def _paths(parents: Iterable[int]) -> list[list[int]]:
    """For each link, the dofs from the root to it."""
    paths: list[list[int]] = [[]]
    for dof, parent in enumerate(parents):
        paths.append([*paths[parent + 1], dof])
    return paths


def _path_tables(prefix: str, paths: Paths) -> Tables:
    depth = max(map(len, paths))
    return {
        f"{prefix}_depth": [len(path) for path in paths],
        f"{prefix}_path": [path + [0] * (depth - len(path)) for path in paths],
    }


def _elimination_tree(count: int, cliques: Iterable[Iterable[int]]) -> list[int]:
    """Each dof's parent, when the last is eliminated first."""
    earlier: list[set[int]] = [set() for _ in range(count)]
    for clique in cliques:
        if clique := sorted(set(clique)):
            earlier[clique[-1]].update(clique[:-1])
    parents = [-1] * count
    for dof in reversed(range(count)):
        if earlier[dof]:
            parents[dof] = parent = max(earlier[dof])
            earlier[parent] |= earlier[dof] - {parent}
    return parents


def _collisions(m: Model) -> Iterator[_Collision]:
    if is_disabled(m, "contact") or is_disabled(m, "constraint"):
        return
    explicit = [(int(a), int(b)) for a, b in zip(m.pair_geom1, m.pair_geom2, strict=True)]
    yield from (_Collision(a, b, pair, m.pair_dim[pair]) for pair, (a, b) in enumerate(explicit))
    taken, excluded = {frozenset(geoms) for geoms in explicit}, set(m.exclude_signature.tolist())
    weld = m.body_weldid
    for a, b in itertools.combinations(np.flatnonzero(m.geom_contype | m.geom_conaffinity).tolist(), 2):
        bodies = sorted(m.geom_bodyid[[a, b]].tolist())
        low, high = sorted(weld[bodies])
        is_child = low != 0 and weld[m.body_parentid[high]] == low and not is_disabled(m, "filterparent")
        if (
            (m.geom_contype[a] & m.geom_conaffinity[b] or m.geom_contype[b] & m.geom_conaffinity[a])
            and low != high
            and not is_child
            and (bodies[0] << 16) + bodies[1] not in excluded
            and frozenset((a, b)) not in taken
        ):
            yield _Collision(a, b, -1, max((m.geom_priority[g], m.geom_condim[g]) for g in (a, b))[1])


def _collision_tables(m: Model, body_paths: Paths) -> tuple[Tables, list[list[int]]]:
    """And the sets of dofs that contacts couple."""
    most = dict(_CONTACTS)
    if not is_disabled(m, "nativeccd"):
        most |= dict.fromkeys(_SEARCHED, 1) if is_disabled(m, "multiccd") else _SEARCHED
    kept, types, spans = [], [], []
    moving: dict[tuple[tuple[int, int], ...], int] = {}
    size = 0
    for collision in _collisions(m):
        a, b = sorted(collision[:2], key=lambda g: m.geom_type[g])
        first, second = (set(body_paths[m.geom_bodyid[g]]) for g in (a, b))
        # MuJoCo has no collider for two of planes and height fields.
        if first == second or m.geom_type[b] <= MJ.GEOM_HFIELD:
            continue
        kind = 10 * m.geom_type[a] + m.geom_type[b]
        dofs = tuple((dof, 1 if dof in second else -1) for dof in sorted(first ^ second))
        dofs = dofs if kind in most else ()
        if dofs not in moving:
            moving[dofs], size = size, size + len(dofs)
        kept.append(collision._replace(first=a, second=b))
        types.append(kind if kind in most else -1)
        spans.append((moving[dofs], len(dofs)))
    contacts = [most.get(kind, 0) for kind in types]
    tables = {
        "collider_geomid": sorted({g for collision in kept for g in collision[:2]}),
        "collision_geoms": [collision[:2] for collision in kept],
        "collision_type": types,
        "collision_pairid": [collision.pair for collision in kept],
        "collision_dim": [collision.dim for collision in kept],
        "collision_adr": _starts(contacts),
        "collision_end": np.cumsum(contacts),
        "collision_movingadr": [start for start, _ in spans],
        "collision_movingnum": [count for _, count in spans],
        "moving_dof": [dof for dofs in moving for dof, _ in dofs],
        "moving_sign": [sign for dofs in moving for _, sign in dofs],
    }
    return tables, [[dof for dof, _ in dofs] for dofs in moving]


def _joint_dofs(m: Model, joint: int) -> list[int]:
    return list(np.flatnonzero(m.dof_jntid == joint))


def _tendon_dofs(m: Model, tendon: int) -> list[int]:
    if m.tendon_type[tendon] != MJ.TENDON_FIXED:
        return []
    return list(m.jnt_dofadr[m.wrap_objid[m.tendon_adr[tendon] :][: m.tendon_num[tendon]]])


def _equality_rows(m: Model, equality: int, body_paths: Paths) -> list[list[int]]:
    kind, ends = m.eq_type[equality], [n for n in (m.eq_obj1id[equality], m.eq_obj2id[equality]) if n >= 0]
    if kind in (MJ.EQ_JOINT, MJ.EQ_TENDON):
        dofs_of = _joint_dofs if kind == MJ.EQ_JOINT else _tendon_dofs
        return [[dof for end in ends for dof in dofs_of(m, end)]]
    bodies = m.site_bodyid[ends] if m.eq_objtype[equality] == MJ.OBJ_SITE else ends
    dofs = sorted({dof for body in bodies for dof in body_paths[body]})
    return [dofs] * (6 if kind == MJ.EQ_WELD else 3)


def _actuator_dofs(m: Model, actuator: int, body_paths: Paths) -> list[int]:
    kind, target = m.actuator_trntype[actuator], m.actuator_trnid[actuator, 0]
    if kind == MJ.TRN_SITE:
        return body_paths[int(m.site_bodyid[target])]
    return _tendon_dofs(m, target) if kind == MJ.TRN_TENDON else _joint_dofs(m, target)


def _row_tables(m: Model, paths: Paths, body_paths: Paths) -> tuple[Tables, list[list[int]]]:
    """And the sets of dofs that constraints couple."""
    rows = [[dof] for dof in range(m.nv)] + [_tendon_dofs(m, tendon) for tendon in range(m.ntendon)]
    joint_rows, equality_rows = np.zeros(m.njnt), []
    for joint in np.flatnonzero(m.jnt_type == MJ.JNT_BALL):
        joint_rows[joint] = len(rows)
        rows.append(_joint_dofs(m, int(joint)))
    for equality in range(m.neq):
        equality_rows.append(len(rows))
        rows += _equality_rows(m, equality, body_paths)
    every = rows + [_actuator_dofs(m, actuator, body_paths) for actuator in range(m.nactuator)]
    tables = {
        "row_adr": _starts(map(len, every)),
        "row_num": [len(row) for row in every],
        "row_branches": [not set(row) <= set(paths[max(row, default=-1) + 1]) for row in every],
        "row_dof": [dof for row in every for dof in row],
        "jnt_row": joint_rows,
        "eq_row": equality_rows,
    }
    return tables, rows


def structure(m: Model) -> Tables:
    paths = _paths(m.dof_parentid)
    links = np.where(m.body_dofnum > 0, m.body_dofadr + m.body_dofnum, 0)[m.body_weldid]
    body_paths = [paths[link] for link in links]
    first, kind = m.jnt_dofadr[m.dof_jntid], m.jnt_type[m.dof_jntid]
    turns_freely = (kind == MJ.JNT_FREE) & (np.arange(m.nv) >= first + 3)
    collisions, touching = _collision_tables(m, body_paths)
    rows, constrained = _row_tables(m, paths, body_paths)
    return {
        "body_link": links,
        "dof_parent": m.dof_parentid + 1,
        "dof_carrier": np.where(turns_freely, first + 3, m.dof_parentid[first] + 1),
        **_path_tables("link", paths),
        "link_simple": np.append(False, (m.dof_simplenum > 0) & (kind != MJ.JNT_FREE)),
        **_path_tables("pivot", _paths(_elimination_tree(m.nv, paths + touching + constrained))),
        "lone_dofadr": [
            dof for dof in m.jnt_dofadr[m.jnt_type == MJ.JNT_FREE] if dof + 5 not in m.dof_parentid
        ],
        **rows,
        **collisions,
    }
