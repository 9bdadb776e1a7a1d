"""VJPs and JVPs on a tape."""

import numpy as np
import pullback
from grpc import StatusCode
from support import DT, STEPS, assert_close, fails, fall, free_particle, muscle_block


def test_vjp_sums_cotangents_over_frames(session: pullback.Session) -> None:
    run = session.rollout(frames=[10, STEPS], keep_tape=True)
    gradients = run.vjp({"x": [[[1, 0]], [[0, 1]]]}, wrt=["v", "gravity"])
    assert isinstance(gradients, dict) and set(gradients) == {"v", "gravity"}
    assert_close(gradients["v"], [10 * DT, STEPS * DT])
    assert_close(gradients["gravity"], [fall(10), fall(STEPS)])


def test_jvp_follows_the_closed_form(session: pullback.Session) -> None:
    tangents = session.rollout(frames=[10, STEPS], keep_tape=True).jvp({"v": [1, 0], "gravity": [0, 1]})
    assert_close(tangents["x"], [[[10 * DT, fall(10)]], [[STEPS * DT, fall(STEPS)]]])


def test_vjp_and_jvp_are_transposes(client: pullback.Client) -> None:
    random = np.random.default_rng(0)
    session = client.session(muscle_block())
    run = session.rollout(frames=[20, 40], keep_tape=True)
    inputs = session.inputs("x", "lame_mu", "policy_w0")
    tangents = {name: random.normal(size=value.shape) for name, value in inputs.items()}
    cotangents = {name: random.normal(size=value.shape) for name, value in run.outputs.items()}
    forward, backward = run.jvp(tangents), run.vjp(cotangents, wrt=list(tangents))
    assert_close(
        sum(np.vdot(forward[name], cotangents[name]) for name in cotangents),
        sum(np.vdot(backward[name], tangents[name]) for name in tangents),
        1e-10,
    )


def test_a_tape_keeps_the_inputs_as_they_were(client: pullback.Client) -> None:
    cotangents = {"v": np.arange(72.0).reshape(1, 36, 2)}
    session = client.session(muscle_block(cotangents=cotangents, wrt=["policy_w0"]))
    run = session.rollout(keep_tape=True)
    first = run.vjp()["policy_w0"]
    # Adjoint sums on a GPU may differ by rounding.
    tolerance = 0 if client.info().devices[0].kind == "cpu" else 1e-10
    assert_close(run.vjp()["policy_w0"], first, tolerance)

    session.update(inputs={"lame_mu": 30, "v": [0, 0]}, settings={"steps": 20})
    assert not np.allclose(session.rollout(keep_tape=True).vjp()["policy_w0"], first)
    assert_close(run.vjp()["policy_w0"], first, tolerance)


def test_derivatives_need_a_tape(session: pullback.Session) -> None:
    run = session.rollout()
    with fails(StatusCode.FAILED_PRECONDITION, "keep_tape"):
        run.vjp({"x": [[[1, 0]]]}, wrt=["v"])
    with fails(StatusCode.FAILED_PRECONDITION, "keep_tape"):
        run.jvp({"v": [1, 0]})


def test_bad_vjp_arguments_are_named(client: pullback.Client) -> None:
    run = client.session(free_particle()).rollout(keep_tape=True)
    with fails(match="wrt"):
        run.vjp({"x": [[[1, 0]]]})
    with fails(match="cotangents"):
        run.vjp(wrt=["v"])
    with fails(match="wrt is 'gravity', but must be a list"):
        run.vjp({"x": [[[1, 0]]]}, wrt="gravity")
    with fails(match="material"):
        run.vjp({"x": [[[1, 0]]]}, wrt=["material"])
    with fails(match="shape") as caught:
        run.vjp({"x": [[[1, 0, 0]]]}, wrt=["v"])
    assert caught.value.field == "cotangents.x"
