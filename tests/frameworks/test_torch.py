"""pullback.torch against closed forms, gradcheck and a server that loses things."""

import copy
import os
import pickle
import signal
import threading

import numpy as np
import one_bounce
import pullback
import pytest
import scenes
import torch
from grpc import StatusCode
from pullback.v1 import service_pb2
from support import (
    DT,
    GRAVITY,
    STEPS,
    TOO_FAST,
    assert_close,
    counting,
    fails,
    free_particle,
    position,
    tapes,
)
from torch.utils.checkpoint import checkpoint


def variable(value, dtype=torch.float64):
    return torch.tensor(value, dtype=dtype, requires_grad=True)


def height(session, start, restitution, **options):
    inputs = {"x": [[0, start]], "restitution": restitution}
    return pullback.torch.rollout(session, inputs=inputs, **options)["x"][-1, 0, 1]


@pytest.mark.parametrize(("scene", "names"), scenes.CHECKED, ids=["stepped", "events"])
def test_gradcheck_passes_in_both_modes(client, scene, names):
    session = client.session(scene)

    def simulate(*tensors):
        return tuple(pullback.torch.rollout(session, inputs=dict(zip(names, tensors, strict=True))).values())

    arguments = [variable(value) for value in scenes.values(scene, names)]
    assert torch.autograd.gradcheck(simulate, arguments, check_forward_ad=True)
    assert not session.info().tape_ids


def test_backward_matches_the_closed_form_and_reuses_the_tape(server, bounce):
    start, restitution = variable(1.25), variable(0.8)
    with counting(server, "Rollout", "Vjp", "CreateSession") as calls:
        y = height(bounce, start, restitution)
        assert len(bounce.info().tape_ids) == 1
        y.backward()
    assert calls == {"Rollout": 1, "Vjp": 1, "CreateSession": 0}
    assert_close([y.item(), start.grad, restitution.grad], [0.75, 0.28, 1.5])
    assert not bounce.info().tape_ids


def test_a_retained_graph_keeps_its_tape_until_it_is_dropped(server, bounce):
    restitution = variable(0.8)
    y = height(bounce, 1.25, restitution)
    with counting(server, "Rollout") as calls:
        y.backward(retain_graph=True)
        y.backward(retain_graph=True)
    assert calls == {"Rollout": 0} and len(bounce.info().tape_ids) == 1
    assert_close(restitution.grad, 3.0)
    del y
    assert not bounce.info().tape_ids


def test_no_tape_is_kept_when_no_gradient_is_wanted(server, bounce):
    with counting(server, "DeleteTape") as calls:
        with torch.no_grad():
            first = height(bounce, 1.25, variable(0.8))
        second = height(bounce, 1.25, torch.tensor(0.8, dtype=torch.float64))
        constant = height(bounce, 1.25, 0.8)
        assert not bounce.info().tape_ids
    assert calls == {"DeleteTape": 0}
    assert_close([first, second, constant], [0.75] * 3)


def test_ten_thousand_iterations_leave_no_tapes(client, bounce):
    restitution, kept = variable(0.5), []
    optimizer = torch.optim.SGD([restitution], lr=0.01)
    for _ in range(10_000):
        optimizer.zero_grad()
        loss = (height(bounce, 1.25, restitution) - 0.75) ** 2
        loss.backward()
        optimizer.step()
        kept = [*kept[-99:], loss]
    assert_close(restitution.item(), 0.8)
    assert not tapes(client)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_inputs_give_float32_and_gradients_of_their_own_dtype(client, dtype):
    restitution = variable(0.75, dtype)
    outputs = pullback.torch.rollout(client.session(one_bounce.scene()), inputs={"restitution": restitution})
    assert outputs["x"].dtype == torch.float32
    assert outputs["impacts"].dtype == torch.int32 and outputs["impacts"].tolist() == [1]
    outputs["x"][0, 0, 1].backward()
    assert restitution.grad.dtype == dtype and restitution.grad == 1.5


def test_a_batch_sums_the_gradient_of_a_shared_input(bounce):
    starts = np.array([1.0, 1.25, 1.5])
    x, restitution = variable([[[0, start]] for start in starts]), variable(0.8)
    outputs = pullback.torch.rollout(bounce, inputs={"restitution": restitution}, batch={"x": x})
    outputs["x"][:, 0, 0, 1].sum().backward()
    assert_close(restitution.grad, one_bounce.by_restitution(starts).sum())
    assert_close(x.grad[:, 0, 1], one_bounce.by_start(starts, 0.8))


def test_function_transforms_send_one_call_each(server, bounce):
    starts = torch.tensor([1.0, 1.25, 1.5], dtype=torch.float64)
    restitution = torch.tensor(0.8, dtype=torch.float64)

    def state(start, restitution):
        return pullback.torch.rollout(bounce, inputs={"x": [[0, start]], "restitution": restitution})["x"][
            0, 0
        ]

    for jacobian, method in ((torch.func.jacrev, "Vjp"), (torch.func.jacfwd, "Jvp")):
        with counting(server, "Rollout", method) as calls:
            by_start, by_restitution = torch.func.vmap(jacobian(state, (0, 1)), (0, None))(
                starts, restitution
            )
        assert calls == {"Rollout": 1, method: 1}
        assert_close(by_start[:, 1], one_bounce.by_start(starts.numpy(), 0.8))
        assert_close(by_restitution[:, 1], one_bounce.by_restitution(starts.numpy()))
        assert not by_start[:, 0].any()
    restitution.requires_grad_()
    with counting(server, "Rollout") as calls:
        torch.func.vmap(state, (0, None))(starts, restitution).sum().backward()
    assert calls == {"Rollout": 1}
    assert_close(restitution.grad, one_bounce.by_restitution(starts.numpy()).sum())
    assert not bounce.info().tape_ids


def test_a_second_derivative_is_an_error_and_not_zero(bounce):
    start = variable(1.25)
    (slope,) = torch.autograd.grad(height(bounce, start, 0.8), start, create_graph=True)
    with fails(StatusCode.UNIMPLEMENTED, "first derivatives only"):
        (slope + start).backward()


def test_checkpointing_gives_the_gradient_and_leaves_nothing(client, bounce):
    restitution = variable(0.8)
    checkpoint(lambda e: height(bounce, 1.25, e) ** 2, restitution, use_reentrant=False).backward()
    assert_close(restitution.grad, 2 * 0.75 * 1.5)
    assert not tapes(client)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_resume_is_refused_where_it_would_be_repeated_or_batched(session, use_reentrant):
    def place(gravity):
        return pullback.torch.rollout(session, inputs={"gravity": gravity}, resume=True)["x"].square().sum()

    with fails(StatusCode.FAILED_PRECONDITION, "resume does not work in a checkpoint"):
        checkpoint(place, variable(GRAVITY), use_reentrant=use_reentrant).backward()
    with fails(StatusCode.FAILED_PRECONDITION, "resume does not work under vmap"):
        torch.func.vmap(place)(torch.zeros(3, 2))


def test_a_compiled_function_may_hold_a_rollout_but_a_recorded_one_may_not(bounce):
    restitution = variable(0.8)
    torch.compile(lambda e: height(bounce, 1.25, e * 1) ** 2, backend="eager")(restitution).backward()
    assert_close(restitution.grad, 2 * 0.75 * 1.5)
    with fails(StatusCode.UNIMPLEMENTED, "for a constant"):
        torch.func.linearize(lambda e: height(bounce, 1.25, e), restitution.detach())


def test_a_model_may_hold_a_session_and_give_its_own_types(bounce):
    model = torch.nn.ParameterDict({"restitution": variable(0.8)})
    twin, session = copy.deepcopy((model, bounce))
    options = {"frames": torch.arange(2), "settings": {"steps": torch.tensor(1)}}
    pullback.torch.rollout(session, inputs=twin, **options)["x"][1, 0, 1].backward()
    assert_close(twin["restitution"].grad, 1.5)
    with fails(match="settings.dt.*only inputs"):
        pullback.torch.rollout(bounce, settings={"dt": variable(0.8)})
    with pytest.raises(TypeError, match="keep its scene"):
        pickle.dumps(bounce)


def test_failures_may_give_nan_in_both_modes(session):
    def place(v):
        return pullback.torch.rollout(session, inputs={"v": v}, nan_on_failure=True)["x"][0, 0, 0]

    throws = torch.tensor([[1, 0], TOO_FAST], dtype=torch.float64)
    with pytest.warns(pullback.SimulationWarning, match="FAILED") as seen:
        for derivative in (torch.func.grad(place), torch.func.jacfwd(place)):
            assert derivative(throws[1]).isnan().all()
            assert_close(torch.func.vmap(derivative)(throws), [[STEPS * DT, 0], [np.nan, np.nan]])
    assert sum(warning.category is pullback.SimulationWarning for warning in seen) == 1


def test_a_timeout_holds_for_every_call(restartable):
    with pullback.connect(restartable.address) as client:
        session = client.session(one_bounce.scene())
        restartable.process.send_signal(signal.SIGSTOP)
        os.waitpid(restartable.process.pid, os.WUNTRACED)
        with pytest.raises(pullback.DeadlineExceededError):
            pullback.torch.rollout(session, resume=True, timeout=0.1)
        restartable.process.send_signal(signal.SIGCONT)


def test_a_training_sessions_own_calls_recover_too(restartable):
    with pullback.connect(restartable.address) as client:
        session = client.session(one_bounce.scene(outputs=["x"]))
        height(session, 1.25, 0.8)
        restartable.restart()
        session.update(inputs={"restitution": 0.7})
        restartable.restart()
        assert_close(session.rollout().outputs["x"][0, 0, 1], one_bounce.height(1.25, 0.7))
        restartable.restart()
        assert_close(session.jacobian(wrt=["restitution"])["x"]["restitution"], [[[0, 1.5]]])


def test_errors_name_the_field(client, bounce):
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.restitution"):
        height(bounce, 1.25, variable(-1.0))
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.x.*real numbers"):
        pullback.torch.rollout(bounce, inputs={"x": [variable([0.0, 1.0]), [1]]})
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.restitution.*complex"):
        height(bounce, 1.25, torch.tensor(1j))
    with pytest.raises(pullback.InvalidArgumentError, match="must be a Session"):
        pullback.torch.rollout(one_bounce.scene())
    with pytest.raises(pullback.InvalidArgumentError, match=r"cotangents\.x\[0\]\[0\]\[1\]"):
        (height(bounce, 1.25, variable(0.8)) * torch.nan).backward()
    with pytest.raises(pullback.SimulationError, match="member 1 failed: "):
        pullback.torch.rollout(client.session(free_particle()), batch={"v": variable([[0, 0], TOO_FAST])})
    with pytest.raises(pullback.InvalidArgumentError, match=r"inputs\.restitution.*pullback\.torch"):
        bounce.rollout(inputs={"restitution": variable(0.8)})
    bounce.close()
    with pytest.raises(pullback.FailedPreconditionError, match="session is closed"):
        height(bounce, 1.25, 0.8)


def test_a_dropped_tape_is_rebuilt_from_the_inputs_and_scene_of_its_time(client, stub, bounce):
    start = variable(1.25)
    y = pullback.torch.rollout(bounce, inputs={"x": [[0, start]]})["x"][0, 0, 1]
    (tape_id,) = bounce.info().tape_ids
    stub.DeleteTape(service_pb2.DeleteTapeRequest(session_id=bounce.id, tape_id=tape_id))
    version = bounce.update(inputs={"restitution": 0.5}).state_version
    before = {info.id for info in client.sessions()}
    y.backward()
    assert_close(start.grad, 0.28)
    assert bounce.info().state_version == version
    assert {info.id for info in client.sessions()} <= before


def test_a_large_input_is_kept_as_it_was(client, stub):
    count = 100_000
    session = client.session(one_bounce.scene(outputs=["x"]))
    x = torch.zeros(count, 2, dtype=torch.float64)
    x[:, 1] = 1.25
    restitution = variable(0.8)
    y = pullback.torch.rollout(session, inputs={"x": x, "restitution": restitution})["x"][0, :, 1].mean()
    x[:, 1] = 1
    stub.DeleteSession(service_pb2.DeleteSessionRequest(session_id=session.id))
    y.backward()
    assert_close(restitution.grad, 1.5)


@pytest.mark.parametrize("moment", ["before forward", "before backward"])
def test_training_survives_a_restart(restartable, moment):
    def train(disturb):
        with pullback.connect(restartable.address) as client:
            session = client.session(one_bounce.scene(outputs=["x"]))
            session.update(inputs={"x": [[0, 1.5]]})
            restitution, losses = variable(0.5), []
            optimizer = torch.optim.Adam([restitution], lr=0.05)
            for iteration in range(20):
                optimizer.zero_grad()
                disturb(iteration, "before forward")
                y = pullback.torch.rollout(session, inputs={"restitution": restitution})["x"][0, 0, 1]
                disturb(iteration, "before backward")
                ((y - 0.7) ** 2).backward()
                optimizer.step()
                losses.append(y.item())
            assert not tapes(client) and len(client.sessions()) == 1
            return losses

    def restart_in_a_while(iteration, now):
        if (iteration, now) == (10, moment):
            restartable.kill()
            threading.Timer(0.3, restartable.start).start()

    calm = train(lambda *_: None)
    assert_close(calm[0], one_bounce.height(1.5, 0.5))
    assert train(restart_in_a_while) == calm


def test_a_resumed_rollout_has_the_same_starting_state_after_restarts(restartable):
    with pullback.connect(restartable.address) as client:
        session = client.session(free_particle(outputs=["x"]))
        session.rollout(settings={"steps": 10})
        session.rollout(settings={"steps": 20}, resume=True)
        session.update(settings={"steps": 30})
        for done in (60, 90):
            restartable.restart()
            gravity = variable(GRAVITY)
            x = pullback.torch.rollout(session, inputs={"gravity": gravity}, resume=True)["x"][0, 0]
            assert_close(x.detach(), position(done))
            assert session.info().current_step == done
        restartable.restart()
        (x**2).sum().backward()
        assert_close(gravity.grad, 2 * position(90) * DT**2 * 30 * 31 / 2)


def drive(session):
    with session.drive() as loop:
        loop.step()


def leave_after_a_large_frame(session):
    with session.frames([1], inputs={"x": {"shape": [100_000, 2], "fill": 1}}) as frames:
        next(frames)


@pytest.mark.parametrize("move", [drive, leave_after_a_large_frame])
def test_a_state_that_cannot_be_made_again_is_an_error(restartable, move):
    with pullback.connect(restartable.address) as client:
        session = client.session(one_bounce.scene(outputs=["x"]))
        move(session)
        restartable.restart()
        for resume in (pullback.torch.rollout, pullback.Session.rollout):
            with fails(StatusCode.FAILED_PRECONDITION, "lost the session's current state"):
                resume(session, resume=True)
        assert_close(height(session, 1.25, 0.8), 0.75)
        assert session.state()["settings"] == {"start_step": 1}


def test_a_server_that_stays_away_is_an_error(restartable):
    with pullback.connect(restartable.address, recovery_timeout=0.2) as client:
        session = client.session(free_particle(settings={"grid": 32, "dt": DT, "steps": STEPS}))
        restartable.kill()
        with pytest.raises(pullback.UnavailableError, match=restartable.address):
            pullback.torch.rollout(session)
        restartable.start()
