"""A very long rollout can be ended, and does not hold up other calls."""

from typing import Any

import grpc
import pullback
import pytest
from pullback.v1 import scene_pb2, service_pb2
from support import STEPS, Server, assert_close, endless_scene, eventually, fails, free_particle, position


@pytest.fixture
def endless(client: pullback.Client) -> pullback.Session:
    return client.session(endless_scene())


def ended_rollouts(server: Server) -> float:
    # The client may cancel at its deadline just before the server sees that deadline pass.
    return server.calls("Rollout", "CANCELLED") + server.calls("Rollout", "DEADLINE_EXCEEDED")


def test_a_deadline_ends_a_rollout(server: Server, endless: pullback.Session) -> None:
    ended, before = ended_rollouts(server), endless.info()
    with fails(grpc.StatusCode.DEADLINE_EXCEEDED):
        endless.rollout(timeout=1)
    assert eventually(lambda: ended_rollouts(server) == ended + 1)
    assert endless.info() == before


def test_small_queries_pass_a_long_rollout_until_it_is_cancelled(
    server: Server, client: pullback.Client, stub: Any, endless: pullback.Session
) -> None:
    ended = ended_rollouts(server)
    selection = scene_pb2.Selection(outputs=[scene_pb2.Output(name="x", mean=True)], frames=[0, 10_000_000])
    request = service_pb2.RolloutRequest(session_id=endless.id, selection=selection)
    call = stub.Rollout(iter([request]), timeout=300)
    try:
        assert next(call).HasField("header")
        assert_close(client.evaluate(free_particle(), timeout=120).outputs["x"], [[position(STEPS)]])
        assert endless.info() in client.sessions()
        assert call.is_active()
    finally:
        call.cancel()
    assert eventually(lambda: ended_rollouts(server) == ended + 1)
    assert endless.rollout(settings={"steps": 1}, timeout=120).frames.tolist() == [1]
