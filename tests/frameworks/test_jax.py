"""pullback.jax against closed forms, check_grads and a server that loses things."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import one_bounce
import pullback
import pytest
import scenes
from jax.test_util import check_grads
from support import assert_close, counting, tapes

jax.config.update("jax_enable_x64", True)

STARTS, RESTITUTIONS = np.array([1.0, 1.25, 1.5]), np.array([0.7, 0.8])
compiled_or_not = pytest.mark.parametrize("prepare", [lambda f: f, jax.jit], ids=["eager", "jit"])


def place_in(session):
    def place(start, restitution):
        inputs = {"x": [[0, start]], "restitution": restitution}
        return pullback.jax.rollout(session, inputs=inputs)["x"][0, 0]

    return place


def height_in(session):
    return lambda start, restitution: place_in(session)(start, restitution)[1]


@compiled_or_not
@pytest.mark.parametrize(("scene", "names"), scenes.CHECKED, ids=["stepped", "events"])
def test_check_grads_passes_in_reverse_mode(client, scene, names, prepare):
    session = client.session(scene)

    def simulate(*arrays):
        outputs = pullback.jax.rollout(session, inputs=dict(zip(names, arrays, strict=True)))
        return {key: array for key, array in outputs.items() if array.dtype == float}

    check_grads(prepare(simulate), scenes.values(scene, names), order=1, modes=["rev"], eps=1e-6)
    assert not tapes(client)


@compiled_or_not
def test_grad_matches_the_closed_form_and_reuses_the_tape(server, bounce, prepare):
    with counting(server, "Rollout", "Vjp", "CreateSession") as calls:
        y, gradients = prepare(jax.value_and_grad(height_in(bounce), (0, 1)))(1.25, 0.8)
        assert_close([y, *gradients], [0.75, 0.28, 1.5])
    assert calls == {"Rollout": 1, "Vjp": 1, "CreateSession": 0}
    assert not bounce.info().tape_ids


@compiled_or_not
def test_vmap_is_one_batch(server, bounce, prepare):
    table = jax.vmap(jax.vmap(height_in(bounce), (None, 0)), (0, None))
    slopes = jax.vmap(jax.vmap(jax.grad(height_in(bounce), (0, 1)), (None, 0)), (0, None))
    total = jax.grad(lambda e: jax.vmap(height_in(bounce), (0, None))(STARTS, e).sum())
    with counting(server, "Rollout", "Vjp") as calls:
        assert_close(prepare(table)(STARTS, RESTITUTIONS), one_bounce.height(STARTS[:, None], RESTITUTIONS))
        by_start, by_restitution = prepare(slopes)(STARTS, RESTITUTIONS)
        assert_close(by_start, one_bounce.by_start(STARTS[:, None], RESTITUTIONS))
        assert_close(by_restitution, one_bounce.by_restitution(STARTS)[:, None] * np.ones(2))
        assert_close(prepare(total)(0.8), one_bounce.by_restitution(STARTS).sum())
    assert calls == {"Rollout": 3, "Vjp": 2}
    assert not bounce.info().tape_ids


@compiled_or_not
def test_jacrev_is_one_call_on_the_forward_tape(server, bounce, prepare):
    jacobian = jax.jacrev(place_in(bounce), (0, 1))
    inside = jax.jacrev(lambda e: jax.vmap(place_in(bounce), (0, None))(STARTS, e))
    with counting(server, "Rollout", "Vjp", "CreateSession") as calls:
        assert_close(prepare(jacobian)(1.25, 0.8), [[0, 0.28], [0, 1.5]])
        by_start, _ = prepare(jax.vmap(jacobian, (0, None)))(STARTS, 0.8)
        assert_close(by_start, np.outer(one_bounce.by_start(STARTS, 0.8), [0, 1]))
        assert_close(prepare(inside)(0.8), np.outer(one_bounce.by_restitution(STARTS), [0, 1]))
    assert calls == {"Rollout": 3, "Vjp": 3, "CreateSession": 0}
    assert not bounce.info().tape_ids


@pytest.mark.parametrize("source", ["scene", "constant", "traced"])
def test_vmap_over_a_call_that_has_its_own_batch(client, source):
    x = np.array([[[0, start]] for start in STARTS])
    session = client.session(one_bounce.scene(outputs=["x"]))
    if source == "scene":
        session.update(batch={"x": x})

    def heights(restitution, traced):
        batch = {"scene": None, "constant": {"x": x}, "traced": {"x": traced}}[source]
        return pullback.jax.rollout(session, inputs={"restitution": restitution}, batch=batch)["x"][
            :, 0, 0, 1
        ]

    def each(function):
        return jax.jit(jax.vmap(function, (0, None)))(RESTITUTIONS, x)

    assert_close(each(heights), one_bounce.height(STARTS, RESTITUTIONS[:, None]))
    assert_close(each(jax.jacrev(heights)), np.tile(one_bounce.by_restitution(STARTS), (2, 1)))


def test_ten_thousand_iterations_leave_no_tapes(client, bounce):
    slope = jax.grad(lambda e: (height_in(bounce)(1.25, e) - 0.75) ** 2)
    assert_close(jax.lax.fori_loop(0, 10_000, lambda _, e: e - 0.01 * slope(e), 0.5), 0.8)
    assert not tapes(client)


def test_an_eager_tape_lasts_as_long_as_its_vjp_function(server, bounce):
    _, pull = jax.vjp(height_in(bounce), 1.25, 0.8)
    with counting(server, "Rollout") as calls:
        assert_close([pull(1.0), pull(2.0)], [[0.28, 1.5], [0.56, 3.0]])
    assert calls == {"Rollout": 0} and len(bounce.info().tape_ids) == 1
    del pull
    assert not bounce.info().tape_ids


def test_a_compiled_forward_pass_serves_several_backward_passes(client, bounce):
    _, pull = jax.vjp(jax.jit(height_in(bounce)), 1.25, 0.8)
    assert_close([pull(1.0), pull(2.0)], [[0.28, 1.5], [0.56, 3.0]])
    assert not tapes(client) and len(client.sessions()) == 1
    bounce.update(inputs={"gravity": [0, -9]})
    assert_close(pull(1.0), [0.28, 1.5])
    bounce.rollout()
    with pytest.raises(Exception, match="has been updated since"):
        jax.block_until_ready(pull(1.0))


def test_a_long_scan_and_checkpointing_give_the_gradient_and_leave_nothing(client, bounce):
    starts = np.linspace(1, 1.5, 70)

    def total(restitution):
        return jax.lax.map(lambda start: height_in(bounce)(start, restitution), starts).sum()

    assert_close(jax.jit(jax.grad(total))(0.8), one_bounce.by_restitution(starts).sum())
    square = jax.checkpoint(lambda e: height_in(bounce)(1.25, e) ** 2)
    assert_close(jax.jit(jax.value_and_grad(square))(0.8), [0.75**2, 2 * 0.75 * 1.5])
    assert not tapes(client) and len(client.sessions()) == 1


def test_float32_and_integer_outputs(client):
    session = client.session(one_bounce.scene())

    def height(restitution):
        outputs = pullback.jax.rollout(session, inputs={"restitution": restitution})
        return outputs["x"][0, 0, 1], outputs["impacts"]

    for prepare in (lambda f: f, jax.jit):
        slope, impacts = prepare(jax.grad(height, has_aux=True))(jnp.float32(0.75))
        assert slope.dtype == jnp.float32 and slope == 1.5
        assert impacts.dtype == jnp.int32 and impacts.tolist() == [1]


def test_large_arrays_pass_through_compiled_code(bounce):
    x = np.tile([0, 1.25], (300_000, 1))
    slopes = jax.jit(jax.grad(lambda x: pullback.jax.rollout(bounce, inputs={"x": x})["x"][0, :, 1].sum()))(x)
    assert_close(slopes, np.tile([0, 0.28], (300_000, 1)))


def test_reordered_residuals_keep_their_gradients(bounce):
    starts = np.array([[1.0, 1.1], [1.2, 1.3]])
    for axis in (0, 1):
        _, pull = jax.vmap(jax.vmap(lambda start: jax.vjp(lambda h: height_in(bounce)(h, 0.8), start)))(
            starts
        )
        slopes = jax.vmap(jax.vmap(lambda pull: pull(1.0)[0]), axis, axis)(pull)
        assert_close(slopes, one_bounce.by_start(starts, 0.8))


def test_eager_transforms_do_not_keep_the_session(client):
    session = client.session(one_bounce.scene())
    jax.vmap(jax.jacrev(place_in(session)), (0, None))(STARTS, 0.8)
    session_id = session.id
    del session
    gc.collect()
    assert session_id not in [info.id for info in client.sessions()]


@compiled_or_not
def test_failures_may_give_nan_member_by_member(client, bounce, prepare):
    def square(restitution):
        return (
            pullback.jax.rollout(bounce, inputs={"restitution": restitution}, nan_on_failure=True)["x"][
                0, 0, 1
            ]
            ** 2
        )

    both = jax.value_and_grad(square)
    with pytest.warns(pullback.SimulationWarning, match="must be at least 0"):
        assert np.isnan(prepare(both)(-1.0)).all()
    assert_close(prepare(jax.vmap(both))(np.array([-1, 0.8])), [[np.nan, 0.75**2], [np.nan, 2 * 0.75 * 1.5]])
    assert np.isnan(prepare(jax.vmap(both))(np.array([-1.0, np.nan]))).all()
    assert not tapes(client)
    with pytest.raises(pullback.InvalidArgumentError, match="drag"):
        pullback.jax.rollout(bounce, inputs={"drag": -1}, nan_on_failure=True)


def test_errors_name_the_field(bounce):
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.restitution"):
        jax.grad(height_in(bounce))(1.25, -1.0)
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.gravity.*shape"):
        jax.jit(lambda g: pullback.jax.rollout(bounce, inputs={"gravity": g})).trace(np.zeros(5))
    with pytest.raises(Exception, match=r"inputs\.restitution"):
        jax.block_until_ready(jax.jit(height_in(bounce))(1.25, -1.0))


@compiled_or_not
def test_training_survives_restarts(restartable, prepare):
    with pullback.connect(restartable.address) as client:
        session = client.session(one_bounce.scene(outputs=["x"]))
        session.update(settings={"dt": 0.7})
        height = prepare(height_in(session))
        for before_backward in (False, True, False):
            y, pull = jax.block_until_ready(jax.vjp(lambda e: height(1.25, e), 0.8))
            if before_backward:
                restartable.restart()
            assert_close(
                [y, *pull(1.0)], [one_bounce.height(1.25, 0.8, 0.7), one_bounce.by_restitution(1.25, 0.7)]
            )
            del pull
            assert not tapes(client)
            restartable.restart()
