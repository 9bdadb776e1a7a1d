"""The order of imports does not matter, though each of these libraries brings its own protobuf and Abseil."""

import json
import subprocess
import sys

import one_bounce
import pytest
from support import assert_close

SCRIPT = """
import json, sys
import {}
import {}
import {}
session = pullback.connect(sys.argv[1], timeout=60).session(json.loads(sys.argv[2]))
def height(rollout):
    return lambda e: rollout(session, inputs=dict(restitution=e))["x"][0, 0, 1]
by_torch = torch.func.grad(height(pullback.torch.rollout))(torch.tensor(0.75))
by_jax = jax.jit(jax.grad(height(pullback.jax.rollout)))(0.75)
print(float(by_torch), float(by_jax))
"""


# Each comes once in each place, and each pair in both orders.
@pytest.mark.parametrize("order", ["pullback torch jax", "torch jax pullback", "jax pullback torch"])
def test_any_import_order_works(server, order):
    command = [
        sys.executable,
        "-c",
        SCRIPT.format(*order.split()),
        server.address,
        json.dumps(one_bounce.scene()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert_close([float(word) for word in done.stdout.split()], [1.5, 1.5])
