"""A few seconds of the soak benchmark, which fails by itself on a wrong answer or a leak."""

import subprocess
import sys

from support import ROOT


def test_a_short_soak(binary):
    command = [sys.executable, ROOT / "bench/run.py", "soak", "--soak-seconds", "8", "--binary", binary]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(
        f"| {action} |" in done.stdout for action in ("rollout and vjp", "bad request", "dropped connection")
    )
