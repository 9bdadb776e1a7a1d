"""mpm's real units and materials, against closed forms and NumPy."""

import numpy as np
import pullback
import pytest
from soft_bodies import CELL, DENSITY, block, lasting, points
from support import serving

LENGTH = 0.4
MU, LAMBDA = 1e5 / 2.6, 1e5 * 0.3 / (1.3 * 0.4)


def ring(client, duration, **inputs):
    """The times and the amplitude of a free bar's first mode."""
    scene = block([LENGTH, 0.04], poissons_ratio=0, **inputs)
    mode = np.sin(np.pi * scene["inputs"]["x"][:, 0] / LENGTH)
    scene["inputs"]["v"] = 1e-3 * mode[:, None] * [1, 0]
    run = client.evaluate(lasting(scene, duration), outputs=["v"], frames={"every": 1})
    amplitude = run.outputs["v"][:, :, 0] @ mode
    return np.arange(run.report.steps + 1) * run.report.dt, amplitude / amplitude[0]


def test_a_bar_rings_at_its_wave_speed(client):
    time, amplitude = ring(client, 0.1)
    first, second = time[np.flatnonzero(np.diff(np.sign(amplitude)))][:2]
    assert LENGTH / (second - first) == pytest.approx(np.sqrt(1e5 / DENSITY), rel=0.01)


def test_viscosity_damps_a_bar_as_kelvin_and_voigt_say(client):
    period, viscosity = 2 * LENGTH / np.sqrt(1e5 / DENSITY), 50
    plain, damped = (ring(client, period, viscosity=each)[1][-1] for each in (0, viscosity))
    assert np.log(plain / damped) / period == pytest.approx(
        viscosity / DENSITY * (np.pi / LENGTH) ** 2, rel=0.03
    )


def test_a_duration_picks_a_step_that_a_thick_liquid_survives(client):
    scene = block([0.04, 0.04], material=0, viscosity=2000, youngs_modulus=100)
    scene["inputs"]["v"] = np.random.default_rng(0).normal(0, 0.1, scene["inputs"]["x"].shape)
    run = client.evaluate(lasting(scene, 0.01))
    assert run.report.dt * run.report.steps == pytest.approx(0.01)
    assert np.ptp(run.outputs["v"][0], axis=0).max() < 0.1
    with pytest.raises(pullback.Error, match="viscosity"):
        client.evaluate(lasting(scene, dt=8 * run.report.dt, steps=100))


def test_a_session_keeps_the_step_that_it_picked(client):
    with client.session(lasting(block([0.02, 0.02]), 0.05)) as session:
        first = session.rollout().report
        session.update(inputs={"youngs_modulus": 2e5})
        assert session.rollout().report.dt == first.dt
        assert session.rollout(settings={"duration": 0.1}).report.steps == 2 * first.steps
        assert session.rollout(settings={"dt": first.dt / 2}).report.steps == 2 * first.steps
        finer = {"low": np.array([-1, -1]), "high": [1, 1], "cell": CELL / 2}
        session.update(settings={"steps": 1000, "domain": finer})
        assert session.rollout().report.dt == pytest.approx(5e-5)
        session.update(settings={"steps": 3, "dt": 1e-5})
        assert session.rollout().frames.tolist() == [3]


def test_a_grid_is_a_domain(client):
    scene = block([0.25, 0.25], [0.6, 0.13], cell=1 / 16, v=[3, -3], youngs_modulus=1e4, friction=0.3)
    steps = {"steps": 40, "dt": 1e-3}
    domain = {"low": [2 / 16] * 2, "high": [14 / 16] * 2, "cell": 1 / 16}
    first, second = (
        client.evaluate(scene | {"settings": steps | each}) for each in ({"grid": 16}, {"domain": domain})
    )
    assert first.outputs["v"].mean() != pytest.approx(0)
    np.testing.assert_allclose(second.outputs["x"], first.outputs["x"], rtol=1e-13)


@pytest.mark.parametrize("cell", [0.01, 0.005])
def test_a_body_rests_on_the_floor_at_any_resolution(client, cell):
    scene = block([0.04, 0.04], [0, -0.3], cell=cell, gravity=[0, -9.81], viscosity=50)
    heights = client.evaluate(lasting(scene, 0.1)).outputs["x"][0, :, 1]
    assert heights.mean() == pytest.approx(-0.28, abs=2e-4)


def advance(client, F, settings=None, **inputs):
    """F and the Kirchhoff stress after one step of lone particles at rest."""
    count, dimensions = F.shape[:2]
    x = np.zeros((count, dimensions))
    x[:, 0] = np.arange(count) * 4 * CELL - 0.25
    run = client.evaluate(lasting(points(x, F=F, **inputs), dt=1e-5, steps=1, **(settings or {})))
    return run.outputs, -run.outputs["C"][0] * DENSITY * CELL**2 / 4e-5


def compose(u, diagonal, v):
    return u * diagonal[:, None, :] @ v


def some_deformations(dimensions):
    random = np.random.default_rng(dimensions)
    return 0.99 * np.eye(dimensions) + random.normal(0, 0.02, (12, dimensions, dimensions))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_snow_is_clamped_and_hardens(client, dimensions):
    F = some_deformations(dimensions)
    outputs, stress = advance(client, F, material=5, critical_compression=0.025, plastic_volume=0.95)
    u, stretches, v = np.linalg.svd(F)
    kept = stretches.clip(0.975, 1.0075)
    J = kept.prod(1, keepdims=True)
    packed = 0.95 * stretches.prod(1, keepdims=True) / J
    principal = np.exp(10 * (1 - packed)) * (2 * MU * (kept - 1) * kept + LAMBDA * (J - 1) * J)
    np.testing.assert_allclose(outputs["F"][0], compose(u, kept, v), atol=1e-13)
    np.testing.assert_allclose(outputs["plastic_volume"][0], packed[:, 0], rtol=1e-13)
    np.testing.assert_allclose(stress, compose(u, principal, u.swapaxes(1, 2)), atol=1e-7)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-13), ("float32", 3e-6)])
def test_plasticine_returns_to_its_yield_surface_from_any_strain(client, dimensions, precision, tolerance):
    random = np.random.default_rng(3)
    u, v = (np.linalg.qr(random.normal(size=(12, dimensions, dimensions)))[0] for _ in range(2))
    u[:, :, 0] *= np.linalg.det(u @ v)[:, None]
    shear = random.normal(size=(12, dimensions))
    shear -= shear.mean(1, keepdims=True)
    size = np.array([0, 0.01, 0.049, 0.06, 0.1, 0.17, 0.18, 0.24, 0.26, 0.5, 1, 1.5])[:, None]
    shear /= np.linalg.norm(shear, axis=1, keepdims=True)
    F = compose(u, np.exp(size * shear - 0.01), v)
    inputs = {"material": 3, "yield_stress": 0.1 * MU}
    outputs, stress = advance(client, F, {"precision": precision, "allow_unstable": True}, **inputs)
    strain = size.clip(max=0.05) * shear - 0.01
    principal = 2 * MU * strain - 0.01 * dimensions * LAMBDA
    np.testing.assert_allclose(outputs["F"][0], compose(u, np.exp(strain), v), atol=tolerance)
    np.testing.assert_allclose(stress, compose(u, principal, u.swapaxes(1, 2)), atol=30 * MU * tolerance)


@pytest.mark.parametrize(
    "material", [{"material": 3, "yield_stress": 1e4}, {"material": 5, "critical_compression": 0.1}]
)
def test_rounding_does_not_deform_what_does_not_yield(client, material):
    F = np.float32([[0.998, 0.002, 0], [0, 1.001, 0.001], [0.001, 0, 0.999]])
    scene = points([[0, 0, 0]], F=F, youngs_modulus=0, **material)
    outputs = client.evaluate(lasting(scene, dt=1e-4, steps=1000, precision="float32")).outputs
    np.testing.assert_array_equal(outputs["F"][0, 0], F)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_sand_falls_apart_holds_or_slides(client, dimensions):
    F = some_deformations(dimensions)
    F[0] = 0.97 * np.eye(dimensions)
    outputs, _ = advance(client, F, material=4, friction_angle=0.5)
    u, stretches, v = np.linalg.svd(F)
    strain = np.log(stretches)
    growth, shear = strain.sum(1, keepdims=True), strain - strain.mean(1, keepdims=True)
    size = np.linalg.norm(shear, axis=1, keepdims=True)
    alpha = np.sqrt(2 / 3) * 2 * np.sin(0.5) / (3 - np.sin(0.5))
    excess = size + alpha * growth * (dimensions * LAMBDA + 2 * MU) / (2 * MU)
    assert (growth >= 0).any() and (excess < 0).any() and ((growth < 0) & (excess > 0)).any()
    strain = np.where(growth >= 0, 0, strain - excess.clip(0) * shear / size.clip(1e-30))
    np.testing.assert_allclose(outputs["F"][0], compose(u, np.exp(strain), v), atol=1e-13)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    "material",
    [
        {"material": 3, "yield_stress": 300},
        {"material": 4, "friction_angle": 0.5},
        {"material": 5, "critical_compression": 0.01},
    ],
    ids=["plasticine", "sand", "snow"],
)
def test_gradients_hold_from_equal_stretches_to_yield(client, dimensions, material):
    # Sand with no pressure on it is at the tip of its cone, which is a kink.
    F = np.eye(dimensions) * (0.999 if material["material"] == 4 else 1)
    scene = block([0.01] * dimensions, [0, -0.299, 0][:dimensions], F=F, viscosity=1, **material)
    scene["inputs"]["v"] = np.random.default_rng(1).normal(-0.3, 0.1, scene["inputs"]["x"].shape)
    wrt = ["F", "v", "density", "youngs_modulus", "poissons_ratio", "viscosity", list(material)[1]]
    check = client.check_gradient(lasting(scene, dt=1e-4, steps=30), wrt=wrt)
    assert check.passed, check
    assert all(each.vjp != 0 for each in check.comparisons)


DOMAIN = {"low": [-1, -1], "high": [1, 1], "cell": 0.1}


@pytest.mark.parametrize(
    ("settings", "inputs", "field"),
    [
        ({"grid": 16}, {}, "settings.grid"),
        ({"domain": None}, {}, "settings.grid"),
        ({"domain": 3}, {}, "settings.domain"),
        ({"domain": DOMAIN | {"cell": 0}}, {}, "settings.domain.cell"),
        ({"domain": DOMAIN | {"cell": 1e-4}}, {}, "settings.domain.cell"),
        ({"domain": DOMAIN | {"high": [1, -2]}}, {}, "settings.domain.high[1]"),
        ({"domain": DOMAIN | {"high": [1, "a"]}}, {}, "settings.domain.high[1]"),
        ({"domain": {"low": [0] * 3, "high": [1] * 3, "cell": 0.1}}, {}, "settings.domain.low"),
        ({"domain": {"low": [0, 0], "high": [1, 1]}}, {}, "settings.domain.cell"),
        ({"steps": 3, "dt": 1e-4}, {}, "settings.duration"),
        ({"duration": 1e9}, {}, "settings.duration"),
        ({"duration": -1}, {}, "settings.duration"),
        ({"domain": DOMAIN | {"low": [-1, 0.1]}}, {}, "inputs.x[0][1]"),
        ({}, {"youngs_modulus": None, "poissons_ratio": None}, "inputs.youngs_modulus"),
        ({}, {"mass": 1}, "inputs.mass"),
        ({}, {"lame_mu": 1}, "inputs.lame_mu"),
        ({}, {"poissons_ratio": None}, "inputs.poissons_ratio"),
        ({}, {"youngs_modulus": None}, "inputs.youngs_modulus"),
        ({}, {"poissons_ratio": 0.5}, "inputs.poissons_ratio"),
        ({}, {"material": 3}, "inputs.yield_stress"),
        ({}, {"yield_stress": 100}, "inputs.yield_stress"),
        ({}, {"material": 4, "friction_angle": 30}, "inputs.friction_angle"),
        ({}, {"tool_friction": 1}, "inputs.tool_shape"),
        ({}, {"tool_shape": 0}, "inputs.tool_size"),
    ],
)
def test_a_bad_scene_names_its_field(client, settings, inputs, field):
    scene = lasting(lasting(points([[0, 0]], **inputs), 0.01), **settings)
    for part in ("settings", "inputs"):
        scene[part] = {name: value for name, value in scene[part].items() if value is not None}
    with pytest.raises(pullback.Error) as error:
        client.evaluate(scene)
    assert error.value.field == field


def test_small_bodies_in_a_large_room_fit_in_a_gibibyte(binary):
    scene = block([0.05] * 3, [0, 0, 0], cell=0.004, v=[0, -1, 0])
    scene["settings"] = {"domain": {"low": [-1, 0, -1], "high": [1, 2, 1], "cell": 0.004}, "duration": 0.002}
    scene["batch"] = {"youngs_modulus": scene["inputs"].pop("youngs_modulus") * np.linspace(0.1, 1, 8)}
    request = {"outputs": [{"name": "v", "mean": True}], "cotangents": {"v": np.ones((8, 1, 3))}}
    with (
        serving(binary, "--device", "cpu", "--device-memory", "1GiB") as (_, server),
        pullback.connect(server.address) as client,
    ):
        run = client.evaluate(scene, wrt=["youngs_modulus"], **request)
    assert (run.gradients["youngs_modulus"] > 0).all() and run.report.steps == 60


@pytest.mark.parametrize(("first", "field"), [({}, "inputs.density"), ({"mass": 2}, "bodies[1].inputs.mass")])
def test_a_forgotten_mass_is_an_error(client, first, field):
    scene = lasting(points([[0, 0]]), 0.01)
    scene["inputs"] = {"youngs_modulus": 1e4, "poissons_ratio": 0.3}
    disc = {"sphere": {"radius": 0.02}, "position": [0, 0], "spacing": 0.005}
    with pytest.raises(pullback.Error) as error:
        client.evaluate(scene | {"bodies": [disc | first, disc | {"position": [0.1, 0]}]})
    assert error.value.field == field
