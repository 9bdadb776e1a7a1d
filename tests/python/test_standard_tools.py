"""grpcurl, the gRPC health check and Prometheus."""

import json
import subprocess

import grpc
import numpy as np
import pullback
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc  # type: ignore[import-untyped]
from support import DT, GRAVITY, START, STEPS, VELOCITY, Server, assert_close, fails, free_particle


def test_grpcurl_gets_the_gradient_that_python_does(
    grpcurl: str, server: Server, client: pullback.Client
) -> None:
    request = {
        "scene": {
            "simulator": "mpm",
            "settings": {"grid": 32, "dt": DT, "steps": STEPS},
            "inputs": {
                "x": {"shape": [1, 2], "values": START.tolist()},
                "v": {"values": VELOCITY.tolist()},
                "gravity": {"values": GRAVITY.tolist()},
            },
        },
        "cotangents": {"x": {"shape": [1, 1, 2], "values": [1, 2]}},
        "wrt": ["v"],
        "plain_numbers": True,
    }
    method = "pullback.v1.PullbackService/Evaluate"
    command = [grpcurl, "-plaintext", "-d", json.dumps(request), server.address, method]
    reply = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)
    expected = client.evaluate(free_particle(), cotangents={"x": [[[1, 2]]]}, wrt=["v"]).gradients["v"]
    assert_close(reply["gradients"]["v"]["values"], expected, 1e-14)
    assert_close(expected, STEPS * DT * np.array([1, 2]))


@pytest.mark.parametrize("service", ["", "pullback.v1.PullbackService"])
def test_the_health_check_says_serving(channel: grpc.Channel, service: str) -> None:
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_prometheus_counts_calls_by_method_and_code(server: Server, client: pullback.Client) -> None:
    good, bad = server.calls("Evaluate", "OK"), server.calls("Evaluate", "INVALID_ARGUMENT")
    client.evaluate(free_particle())
    client.evaluate(free_particle())
    with fails():
        client.evaluate(free_particle(inputs={}))
    assert "# TYPE pullback_calls_total counter" in server.metrics()
    assert server.calls("Evaluate", "OK") == good + 2
    assert server.calls("Evaluate", "INVALID_ARGUMENT") == bad + 1
