"""Budgets and expiry."""

import json
import re
from pathlib import Path

import grpc
import numpy as np
import pullback
import pytest
from pullback.v1 import service_pb2, service_pb2_grpc
from support import STEPS, assert_close, eventually, fails, free_particle, measures_memory, position, serving
from team import TOKENS, peak_bytes

EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED
CASES = Path(__file__).parents[1] / "cases"


def water(side, steps=1, **keys):
    height = {"shape": [side, side], "normal": {"std": 1, "seed": 1}}
    settings = {"steps": steps, "dt": 0.5, "dx": 1}
    return {"simulator": "wave", "settings": settings, "inputs": {"height": height, "speed": 1}, **keys}


def body(count, grid=64, steps=1, **keys):
    box = {"corner": [0.3] * len(count), "size": [0.4] * len(count), "count": count}
    return {
        "simulator": "mpm",
        "settings": {"grid": grid, "dt": 1e-4, "steps": steps},
        "boxes": [box],
        **keys,
    }


ABSURD = {
    "a drawn field": water(11_000),
    "a field past any tensor": water(2**31 - 1),
    "particles": body([4000, 4000]),
    "particles in space": body([200, 200, 200]),
    "a product that overflows": body([2**31 - 1] * 3),
    "a batch": body([100, 100], batch={"v": np.zeros((1000, 2))}),
    "frames": water(1000, 120, frames="all"),
    "work": body([50, 50], steps=10**7, batch={"gravity": np.zeros((5000, 2))}),
    "a gradient for each member": body(
        [50, 50], batch={"gravity": np.zeros((5000, 2))}, wrt=["F"], by_member=True, objective="x[0][0]"
    ),
}


def assert_serves(client):
    assert_close(client.evaluate(free_particle(), timeout=60).outputs["x"], [[position(STEPS)]])


@measures_memory
def test_under_a_cap_of_2_gib_absurd_sizes_are_refused_before_they_take_memory(binary):
    flags = "--host-memory", "512MiB", "--device-memory", "768MiB"
    with (
        serving(binary, *flags, under=["prlimit", f"--as={2 << 30}"]) as (process, server),
        pullback.connect(server.address) as client,
    ):
        for name, scene in ABSURD.items():
            with pytest.raises(pullback.ResourceExhaustedError) as caught:
                client.evaluate(scene, timeout=60)
            # The need and the limit.
            assert len(re.findall(r"\d[\d.,e+]{3,}", str(caught.value))) >= 2, (name, caught.value)
            assert_serves(client)
        with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as refused:
            claim = service_pb2.EvaluateRequest(attachment={"size": 1 << 30})
            list(service_pb2_grpc.PullbackServiceStub(channel).Evaluate(iter([claim])))
        assert refused.value.code() == EXHAUSTED
        assert peak_bytes(process) < 300 << 20

        # Sessions fill the budgets, and not the cap.
        sessions = []
        with fails(EXHAUSTED, "--(host|device)-memory"):
            while True:
                sessions.append(client.session(water(1500)))
        assert len(sessions) > 5
        sessions.pop().close()
        assert_serves(client)


def test_a_user_at_the_limit_costs_another_nothing(binary, keys):
    flags = "--token-file", keys / "tokens", "--user-memory", "24MiB", "--session-memory", "12MiB"
    with (
        serving(binary, *flags) as (_, server),
        pullback.connect(server.address, token=TOKENS["ada"]) as ada,
        pullback.connect(server.address, token=TOKENS["bob"]) as bob,
    ):
        assert ada.info().limits.user_host_memory == 24 << 20
        with fails(EXHAUSTED, r"needs \d+ bytes of \w+ memory, but a session may take 12582912"):
            ada.session(water(700))
        runs = []
        with fails(EXHAUSTED, r"a user may take 25165824 \(--user-memory\)"):
            while True:
                runs.append(ada.session(water(200)).rollout(keep_tape=True))
        assert bob.session(water(200)).rollout(keep_tape=True).outputs["height"].any()
        # She can still see what she has, and make room.
        assert len(ada.sessions()) >= len(runs) > 1
        assert ada.attach(ada.sessions()[0].id).export()
        for session in ada.sessions():
            ada.attach(session.id).close()
        ada.close()
        bob.close()
        assert eventually(lambda: server.gauge("pullback_host_memory_bytes") == 0)
        assert server.gauge("pullback_device_memory_bytes") == 0


def test_a_tape_shrinks_to_its_budget_and_gives_the_same_gradient(binary, client):
    scene = body([30, 30], 32, 200, inputs={"lame_mu": 10, "v": [1, -1]}, objective="x[5][1]", wrt=["v"])
    with serving(binary, "--user-memory", "6MiB") as (_, server), pullback.connect(server.address) as small:
        assert small.estimate(scene).tape_bytes > 6 << 20
        assert np.array_equal(small.evaluate(scene).gradients["v"], client.evaluate(scene).gradients["v"])


def test_calls_and_sessions_are_counted(binary, keys):
    flags = "--token-file", keys / "tokens", "--user-calls", 2, "--user-sessions", 2
    with (
        serving(binary, *flags) as (_, server),
        pullback.connect(server.address, token=TOKENS["ada"]) as ada,
        pullback.connect(server.address, token=TOKENS["bob"]) as bob,
    ):
        sessions = [ada.session(free_particle()) for _ in range(2)]
        with fails(EXHAUSTED, "session 3, but a user may have 2"):
            ada.session(free_particle())
        with sessions[0].drive(), sessions[1].drive():
            with fails(EXHAUSTED, "open call 3, but a user may have 2"):
                ada.info()
            assert_serves(bob)
        assert eventually(lambda: server.gauge("pullback_open_calls") == 0)
        assert_serves(ada)


def test_idle_tapes_and_sessions_expire_but_not_one_in_use(binary):
    with (
        serving(binary, "--tape-idle", "100ms", "--session-idle", "3s") as (_, server),
        pullback.connect(server.address) as client,
    ):
        busy = client.session(free_particle())
        with busy.drive() as loop:
            run = busy.rollout(keep_tape=True)
            idle = client.session(free_particle())
            assert eventually(lambda: server.gauge("pullback_expired_total") == 2)
            assert (server.gauge("pullback_sessions"), server.gauge("pullback_tapes")) == (1, 0)
            with fails(grpc.StatusCode.NOT_FOUND, "names no tape"):
                run.vjp({"x": [[[1, 0]]]}, wrt=["v"])
            with fails(grpc.StatusCode.NOT_FOUND, "names no session"):
                idle.rollout()
            assert_close(loop.step()["x"], [position(1)])


def test_what_a_stalled_export_holds_counts_after_its_session_has_changed(binary):
    with (
        serving(binary) as (_, server),
        pullback.connect(server.address) as client,
        grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel,
    ):
        session = client.session(water(2000))
        request = service_pb2.ExportSessionRequest(session_id=session.id)
        export = service_pb2_grpc.PullbackServiceStub(channel).ExportSession(request)
        next(export)
        session.update(inputs={"height": water(2000)["inputs"]["height"]})
        assert server.gauge("pullback_host_memory_bytes") > 2 * 8 * 2000**2
        export.cancel()
        assert eventually(lambda: server.gauge("pullback_host_memory_bytes") < 1.1 * 8 * 2000**2)


def test_the_changes_of_a_call_count_for_as_long_as_its_session_keeps_them(binary):
    scene = json.loads((CASES / "volume-sum.json").read_text())["request"]
    with serving(binary) as (_, server), pullback.connect(server.address) as client:
        session = client.session(scene)
        session.rollout(inputs={"density": np.ones((100, 100, 100))})
        assert eventually(lambda: server.gauge("pullback_open_calls") == 0)
        assert server.gauge("pullback_host_memory_bytes") > 0.9 * 8 * 100**3


def test_a_large_draw_is_real_in_every_call_that_first_tries_a_stand_in(client):
    scene = water(600, frames=[0], outputs=["height"])
    drawn = {"height": scene["inputs"]["height"]}
    with client.session(scene) as session:
        height = session.inputs("height")["height"]
        assert 0.99 < height.std() < 1.01
        assert_close(client.evaluate(scene).outputs["height"][0], height)
        assert_close(session.rollout(inputs=drawn).outputs["height"][0], height)
        with session.drive(inputs=drawn) as drive:
            assert_close(drive.frame["height"], height)
        session.update(inputs=drawn)
        assert_close(session.inputs("height")["height"], height)


def test_a_batch_is_taken_in_groups_where_that_spares_recomputation(binary):
    members, steps = 6, 100
    scene = {
        "simulator": "mpm",
        "settings": {"grid": 64, "dt": 1e-3, "steps": steps},
        "boxes": [{"corner": [0.3, 0.3], "size": [0.4, 0.4], "count": [70, 70]}],
        "inputs": {"lame_mu": 1, "lame_lambda": 1},
        "batch": {"v": {"shape": [members, 2], "normal": {"std": 0.3, "seed": 1}}},
    }
    objective = [{"kind": "squared_distance", "output": "x", "target": [0.4, 0.6]}]
    expected = {
        "--tape-memory=1GiB": 2,
        "--tape-memory=192MiB": 2,
        "--device-memory=384MiB": 2,
        "--tape-memory=96MiB": 3,
    }
    passes, answers = {}, set()
    for budget in expected:
        with (
            serving(binary, "--device", "cpu", "--threads", 2, budget) as (_, server),
            pullback.connect(server.address) as client,
        ):
            result = client.evaluate(scene, objective=objective, wrt=["v", "lame_mu"])
            answers.add((result.loss, result.gradients["v"].tobytes(), result.gradients["lame_mu"].tobytes()))
            passes[budget] = server.gauge("pullback_steps_total") / (members * steps)
            if budget == "--tape-memory=192MiB":
                assert client.estimate(scene).recomputations == 1
    assert passes == expected
    assert len(answers) == 1
