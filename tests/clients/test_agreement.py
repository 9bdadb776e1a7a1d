"""Every client gets the same numbers from one server.

A probe is a program in its client's language, with the arguments ADDRESS HEIGHT_IN HEIGHT_OUT. It prints the
gradient of BALL as a JSON list. Then it gives WATER the raw float64 heights in one file, and writes those of
a step later to the other. It takes its token and TLS files from the PULLBACK_ variables, and runs BALL in a
session that it has exported and imported, released and attached to.
"""

import json

import numpy as np
import pytest
from support import ROOT, assert_close, serving
from team import TOKENS, certified, tls_flags
from toolchains import run

PROBES = {
    "Go": ["go", "-C", ROOT / "clients/go", "run", "./internal/probe"],
    "TypeScript": ["node", ROOT / "clients/typescript/test/probe.ts"],
    "C++": [ROOT / "build/bin/pullback_client_probe"],
}

HEIGHT, VX, VY, GRAVITY, RESTITUTION, DURATION = 1.25, 2, -1, 10, 0.8, 0.8
BALL = {
    "simulator": "bounce",
    "settings": {"steps": 1, "dt": DURATION},
    "inputs": {"x": [[0, HEIGHT]], "v": [VX, VY], "gravity": [0, -GRAVITY], "restitution": RESTITUTION},
}
WATER = {"simulator": "wave", "settings": {"steps": 1, "dt": 0.5, "dx": 1}}
SIDE = 1024


def closed_form_gradient():
    """That of x + y by the velocity and the restitution, where y = e u t - g t² / 2 at t after the impact."""
    u = np.sqrt(VY**2 + 2 * GRAVITY * HEIGHT)
    t = DURATION - (VY + u) / GRAVITY
    u_by_vy = VY / u
    t_by_vy = -(1 + u_by_vy) / GRAVITY
    return [DURATION, RESTITUTION * t * u_by_vy + (RESTITUTION * u - GRAVITY * t) * t_by_vy, u * t]


def one_step(height):
    """From rest, with (c dt / dx)² = 1 / 4."""
    padded = np.pad(height, 1)
    return (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4


def grpcurl_gradient(address):
    def tensor(values):
        return {"shape": np.shape(values), "values": np.ravel(values).tolist()}

    request = {
        "scene": {**BALL, "inputs": {name: tensor(values) for name, values in BALL["inputs"].items()}},
        "cotangents": {"x": tensor([[[1, 1]]])},
        "wrt": ["v", "restitution"],
        "plain_numbers": True,
    }
    reply = run(
        "grpcurl", "-plaintext", "-d", json.dumps(request), address, "pullback.v1.PullbackService/Evaluate"
    )
    gradients = json.loads(reply)["gradients"]
    return gradients["v"]["values"] + gradients["restitution"]["values"]


def test_all_clients_get_the_same_gradient_and_move_a_large_tensor(server, client, tmp_path):
    height = np.random.default_rng(0).standard_normal((SIDE, SIDE))
    assert height.nbytes > 4 << 20
    height.tofile(tmp_path / "height")

    with client.session(BALL) as session, session.rollout(keep_tape=True) as ball:
        by_name = ball.vjp({"x": [[[1, 1]]]}, wrt=["v", "restitution"])
    gradients = {
        "Python": [*by_name["v"], by_name["restitution"]],
        "grpcurl": grpcurl_gradient(server.address),
    }
    water = client.evaluate({**WATER, "inputs": {"height": height, "speed": 1}}, outputs=["height"])
    heights = {"Python": water.outputs["height"][0]}
    for language, probe in PROBES.items():
        gradients[language] = json.loads(
            run(*probe, server.address, tmp_path / "height", tmp_path / language)
        )
        heights[language] = np.fromfile(tmp_path / language).reshape(SIDE, SIDE)

    assert_close(gradients["Python"], closed_form_gradient())
    assert gradients == dict.fromkeys(["Python", "grpcurl", *PROBES], gradients["Python"])
    assert_close(heights["Python"], one_step(height))
    assert [name for name, result in heights.items() if not np.array_equal(result, heights["Python"])] == []


@pytest.mark.parametrize("language", [*PROBES, "command line"])
def test_each_client_passes_mutual_tls_and_a_token_and_is_refused_without(binary, keys, tmp_path, language):
    flags = "--token-file", keys / "tokens", "--tls-client-ca", keys / "ca.pem", *tls_flags(keys)
    np.zeros((SIDE, SIDE)).tofile(tmp_path / "height")
    with serving(binary, *flags) as (_, server):
        address = server.address.replace("127.0.0.1", "localhost")

        def probe(name, token):
            files = {f"PULLBACK_{key.upper()}": str(path) for key, path in certified(keys, name).items()}
            if language in PROBES:
                return run(
                    *PROBES[language],
                    address,
                    tmp_path / "height",
                    tmp_path / "out",
                    PULLBACK_TOKEN=token,
                    **files,
                )
            return run(binary, "sessions", "--server", address, PULLBACK_TOKEN=token, **files)

        output = probe("ada", TOKENS["ada"])
        if language in PROBES:
            assert_close(json.loads(output), closed_form_gradient())
            assert server.calls("ImportSession", "OK") == 1
        assert server.gauge("pullback_sessions") == 0
        with pytest.raises(AssertionError, match="the bearer token is not one of this server's"):
            probe("ada", "wrong")
        with pytest.raises(AssertionError, match=r"cannot reach|needs a client certificate"):
            probe("eve", TOKENS["ada"])
