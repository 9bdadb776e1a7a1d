"""Long calls, slow readers and dead clients, beside other work."""

import contextlib
import threading

import grpc
import numpy as np
import pullback
import pytest
from harness.relay import Relay
from pullback.v1 import service_pb2, service_pb2_grpc
from support import (
    STEPS,
    assert_close,
    endless_scene,
    eventually,
    fails,
    free_particle,
    measures_memory,
    position,
    serving,
)
from team import peak_bytes

# Each of its frames has 2 MiB.
WAVES = {
    "simulator": "wave",
    "settings": {"steps": 1535, "dt": 0.5, "dx": 1},
    "inputs": {"height": {"shape": [512, 512], "normal": {"std": 1, "seed": 1}}, "speed": 1},
    "outputs": ["height"],
}


def assert_serves(client):
    gradients = client.evaluate(
        free_particle(), cotangents={"x": [[[1, 0]]]}, wrt=["v"], timeout=120
    ).gradients
    assert_close(gradients["v"], [0.1, 0])


def stands_still(server):
    steps = server.gauge("pullback_steps_total")
    threading.Event().wait(0.3)
    return server.gauge("pullback_running_calls") == 0 and server.gauge("pullback_steps_total") == steps


def test_long_calls_queue_for_a_bounded_pool_and_a_small_one_passes(binary):
    with (
        serving(binary, "--jobs", 1) as (_, server),
        pullback.connect(server.address) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        session = client.session(endless_scene())
        request = service_pb2.RolloutRequest(session_id=session.id)
        calls = [service_pb2_grpc.PullbackServiceStub(channel).Rollout(iter([request])) for _ in range(4)]
        assert eventually(
            lambda: server.gauge("pullback_queue_depth") == 3 == 4 - server.gauge("pullback_running_calls")
        )
        assert_serves(client)
        for call in calls:
            call.cancel()
        assert eventually(lambda: server.gauge("pullback_open_calls") == 0)
        assert server.gauge("pullback_queue_wait_seconds_sum") > 0
        assert session.info().state_version == 1


def test_a_deadline_stops_a_vjp_in_its_recomputation_and_keeps_the_tape(binary):
    scene = {**WAVES, "settings": {**WAVES["settings"], "steps": 600}}
    with serving(binary, "--tape-memory", "24MiB") as (_, server), pullback.connect(server.address) as client:
        assert client.estimate(scene).recomputations > 1
        session = client.session(scene)
        run = session.rollout(keep_tape=True)
        before, steps = session.info(), server.gauge("pullback_steps_total")
        seed = {"height": np.ones((1, 512, 512))}
        with fails(grpc.StatusCode.DEADLINE_EXCEEDED):
            run.vjp(seed, wrt=["speed"], keep_tape=False, timeout=0.05)
        assert eventually(lambda: server.gauge("pullback_open_calls") == 0)
        cut_short = server.gauge("pullback_steps_total") - steps
        assert session.info() == before
        assert run.vjp(seed, wrt=["speed"])["speed"] != 0
        assert server.gauge("pullback_steps_total") - steps - cut_short > cut_short


@measures_memory
def test_3_gib_stream_in_flat_memory_and_a_stalled_reader_holds_nothing(binary):
    with (
        serving(binary, "--jobs", 1) as (process, server),
        pullback.connect(server.address) as reader,
        pullback.connect(server.address) as other,
    ):
        session = reader.session(WAVES)
        frames, received = session.frames("all"), 0
        for frame in frames:
            received += frame["height"].nbytes
            if frame.step == 100:
                assert eventually(lambda: stands_still(server))
                assert_serves(other)
                # Its own session, and its own connection, are free too.
                assert session.info().state_version == 1
                assert other.attach(session.id).rollout(settings={"steps": 1}).frames.tolist() == [1]
                early = peak_bytes(process)
        assert received == 3 << 30
        assert peak_bytes(process) < min(early + (32 << 20), 200 << 20)


def test_the_call_of_a_client_that_goes_silent_is_ended(binary):
    with (
        serving(binary, "--keepalive", "300ms") as (_, server),
        contextlib.closing(Relay(server.address)) as link,
        pullback.connect(link.address) as client,
    ):
        loop = client.session(free_particle()).drive(keep_tape=True)
        link.silent = True
        assert eventually(lambda: server.gauge("pullback_open_calls") == 0)
        link.silent = False
        link.cut()
        with pytest.raises(pullback.UnavailableError):
            loop.step()


def test_a_long_silent_call_outlasts_pings_from_both_sides(binary):
    pings = [("grpc.keepalive_time_ms", 50), ("grpc.http2.max_pings_without_data", 0)]
    with (
        serving(binary, "--keepalive", "1s") as (_, server),
        pullback.connect(server.address) as client,
        grpc.insecure_channel(server.address, pings) as channel,
    ):
        session = client.session(endless_scene())
        call = service_pb2_grpc.PullbackServiceStub(channel).Rollout(
            iter([service_pb2.RolloutRequest(session_id=session.id)]), timeout=5
        )
        with pytest.raises(grpc.RpcError) as caught:
            list(call)
        # By default gRPC's third ping would end it with UNAVAILABLE.
        assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        assert_close(client.evaluate(free_particle()).outputs["x"], [[position(STEPS)]])
