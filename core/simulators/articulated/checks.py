"""What an edit of a converted scene may break. It is checked at a rollout's first step."""

# ruff: noqa: F403, F405, F821, F823, F841, RUF100, UP031
from pullback.language import *


def check_model():
    for b in range(nbody):
        assert norm(body_quat[b]) * norm(body_iquat[b]) > 0, "body_quat or body_iquat is 0 for body %d" % b
    for j in range(njnt):
        assert jnt_type[j] != FREE or jnt_limited[j] == 0, "jnt_limited is 1 for the free joint %d" % j
        if jnt_type[j] in (FREE, BALL):
            quat = entries(qpos, jnt_qposadr[j] + straight_dofs(j), 4)
            assert norm(quat) > 0, "qpos has 0 for the quaternion of joint %d; no turn is 1, 0, 0, 0" % j
        else:
            assert norm(jnt_axis[j]) > 0, "jnt_axis is 0 for joint %d" % j
    for p in range(ncollision):
        a, b = collision_geoms[p]
        assert collision_type[p] in (-1, 10 * geom_type[a] + geom_type[b]), (
            "geom_type has changed for collision_geoms[%d]; change the model, and convert it again" % p
        )
    for n in range(ncollider):
        g = collider_geomid[n]
        assert norm(geom_quat[g]) > 0, "geom_quat is 0 for geom %d" % g
        if geom_type[g] == MESH and nhull > 0:
            hull = geom_hullid[g]
            for v in range(hull_vertadr[hull], hull_vertadr[hull] + hull_vertnum[hull]):
                assert all(abs(mesh_vert[v]) <= MESH_SLACK * geom_size[g]), (
                    "mesh_vert reaches past the geom_size of geom %d; make that larger too" % g
                )
