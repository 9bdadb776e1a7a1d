"""A small scene of every simulator, in 2D and in 3D where it has both."""

import numpy as np

BLOB = np.exp(-np.sum((np.indices((16, 16)) - 6.0) ** 2, axis=0) / 6)


def scene(simulator, settings, inputs, **keys):
    return {"simulator": simulator, "settings": settings, "inputs": inputs, **keys}


def vectors(dimensions, **inputs):
    """Inputs in 3D, or their first two axes."""
    return {name: np.array(value, float)[..., :dimensions] for name, value in inputs.items()}


def mpm(d):
    box = {"corner": [0.3, 0.25, 0.3][:d], "size": [0.2] * d, "count": [5] * d}
    inputs = {"lame_mu": 10, "lame_lambda": 10, **vectors(d, v=[1, -1, 0])}
    return scene("mpm", {"grid": 16, "dt": 2e-3, "steps": 60}, inputs, boxes=[box])


def springs(d):
    inputs = vectors(d, x=[[0, 1, 0], [1, 1, 0], [0.5, 2, 0.5]], gravity=[0, -5, 0])
    inputs |= {"edges": [[0, 1], [1, 2], [2, 0]], "rest_length": 1, "stiffness": 50}
    return scene("springs", {"dt": 0.01, "steps": 80, "ground": "sticky"}, inputs)


def electric(d):
    inputs = vectors(d, x=[0.4, 0.3, 0.5], electrode_position=[[0, 0, 0], [1, 0, 1], [0.5, 1, 0]])
    return scene("electric", {"dt": 0.02, "steps": 50}, inputs | {"strength": 0.2, "actuation": [1, 0, -0.5]})


def bounce(d):
    inputs = vectors(d, x=[[0, 1, 0], [0, 1, 0.5]], v=[[1.5, 0, 0.3], [2, 1, -0.2]], gravity=[0, -10, 0])
    inputs |= {
        "restitution": 0.8,
        "bump_height": 0.2,
        "bump_center": [[1.8, 0.3][: d - 1]],
        "bump_width": 0.3,
    }
    return scene("bounce", {"dt": 1.5, "steps": 1}, inputs)


def balls(d):
    inputs = vectors(d, x=[[0, 1, 0], [1, 0.5, 0.1]], v=[[2, 0, 0], [0, 0, 0.3]], gravity=[0, -3, 0])
    inputs |= vectors(d, wall_normal=[[0, 1, 0], [-1, 0.3, 0]], peg_position=[[0.3, 0.3, 0.4]])
    inputs |= {"radius": 0.12, "wall_offset": [0, -2], "peg_radius": 0.1}
    return scene("balls", {"dt": 0.5, "steps": 3}, inputs)


# A pendulum, written out because some of these tests run without MuJoCo.
ARTICULATED = scene(
    "articulated",
    {"steps": 40, "dt": 0.01},
    {"qpos": [0], "qpos0": 0, "qpos_spring": 0, "body_parentid": [0, 0], "body_rootid": [0, 1]}
    | {"body_jntadr": 0, "body_jntnum": [0, 1], "body_link": [0, 1], "body_ipos": [[0, 0, 0], [0.25, 0, 0]]}
    | {"body_mass": [0, 4], "body_inertia": [0.01, 0.1, 0.1], "body_invweight0": [0.05, 1]}
    | {"jnt_type": [3], "jnt_qposadr": 0, "jnt_dofadr": 0, "jnt_axis": [0, 1, 0]}
    | {"dof_bodyid": [1], "dof_jntid": 0, "dof_invweight0": 3, "dof_parent": 0, "dof_carrier": 0}
    | {"link_depth": [0, 1], "link_path": [[0], [0]], "pivot_depth": [0, 1], "pivot_path": [[0], [0]]}
    | {"row_adr": [0], "row_num": 1, "row_branches": 0, "row_dof": [0]}
    | {"geom_type": [3], "geom_bodyid": 1, "geom_size": [0.05, 0.25, 0], "geom_pos": [0.25, 0, 0]}
    | {"geom_quat": [0.5, 0.5, 0.5, 0.5]},
)
RIGID = scene(
    "rigid",
    {"steps": 400, "dt": 0.001},
    {"x": [[0, 1], [0.2, 1]], "half_size": [[0.02, 0.02], [0.2, 0.02]], "pinned": [1, 0], "links": [[0, 1]]}
    | {"is_joint": 1, "anchor_b": [-0.2, 0], "gravity": [0, -9.8]},
)
WAVE = scene("wave", {"steps": 20, "dt": 0.5, "dx": 1}, {"height": BLOB, "speed": 1})
BOTTOM = {"bottom": np.random.default_rng(1).uniform(size=(16, 16, 3)), "refraction": 5}
SMOKE = scene("smoke", {"steps": 10, "dt": 1}, {"density": BLOB, "velocity": [0, 0.5]})
VOLUME = scene(
    "volume",
    {"resolution": 24, "ray_step": 0.05},
    {"density": BLOB[:, :, None] * BLOB[6], "camera_angle": [0, 1, 2], "camera_distance": 2}
    | {"field_of_view": 0.3},
)
HYBRID = scene(
    "hybrid",
    {"steps": 1, "dt": 2},
    {"y": 1.25, "e": 0.8},
    model={
        "state": ["y", "v"],
        "flow": {"y": "v", "v": "-10"},
        "events": [{"when": "y", "direction": "falling", "set": {"v": "-e * v"}}],
    },
)
PROGRAM = scene(
    "program",
    {"steps": 8, "dt": 0.1},
    {"u": BLOB, "decay": 1},
    model={
        "source": "u: State[H, W]\ndecay: Input\ndef step(k, t):\n    for i, j in parallel(H, W):\n"
        "        u[i, j] -= dt * decay * u[i, j]\n"
    },
)

# For each simulator: its scenes, and an input that two members of a batch differ in.
SAMPLES = {
    "articulated": ([ARTICULATED], {"dof_damping": [0, 2]}),
    "balls": ([balls(2), balls(3)], {"radius": [0.12, 0.05]}),
    "bounce": ([bounce(2), bounce(3)], {"bump_height": [0.2, 0.4]}),
    "electric": ([electric(2), electric(3)], {"strength": [0.2, 0.05]}),
    "hybrid": ([HYBRID], {"e": [0.8, 0.9]}),
    "mpm": ([mpm(2), mpm(3)], {"material": [0, 1]}),
    "program": ([PROGRAM], {"decay": [1, 3]}),
    "rigid": ([RIGID], {"damping": [0, 9]}),
    "smoke": ([SMOKE], {"velocity": [[0, 0.5], [0.5, 0]]}),
    "springs": ([springs(2), springs(3)], {"ground_height": [0, 0.5]}),
    "volume": ([VOLUME], {"camera_distance": [2, 4]}),
    "wave": ([WAVE, WAVE | {"inputs": WAVE["inputs"] | BOTTOM}], {"speed": [1, 0.3]}),
}
