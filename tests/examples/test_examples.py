"""The training example."""

import re
from pathlib import Path

import pullback
from example_files import run_script
from PIL import Image
from support import ROOT, Server, assert_close


def test_the_example_trains_as_the_servers_adam_does(
    server: Server, client: pullback.Client, tmp_path: Path
) -> None:
    out = tmp_path / "new"
    printed = run_script("train_soft_robot.py", server, "--out", out, "--iterations", "2")
    ends = [float(x) for x in re.findall(r"^iteration .* x = (\S+)$", printed, re.MULTILINE)]
    losses = client.optimize(ROOT / "examples/soft_robot.yaml", optimizer={"iterations": 1}).losses
    assert_close(ends, -losses, 1e-3)
    assert losses[1] < losses[0]
    with Image.open(out / "soft_robot.gif") as film, Image.open(out / "loss.png") as plot:
        assert (film.format, plot.format) == ("GIF", "PNG")
        film.seek(50)
    assert (out / "soft_robot.gif").stat().st_size < 1_000_000
