"""Runs sweeps, and holds a scene whose results have a closed form."""

import json
import subprocess
import time
from contextlib import contextmanager

from support import ROOT

# A ball that falls from 1.25 lands at t = 0.5 with speed 5, and flies for 0.3 more.
DROP = {
    "simulator": "bounce",
    "settings": {"steps": 1, "dt": 0.8},
    "inputs": {"x": [[0, 1.25]], "restitution": 0.8, "gravity": [0, -10]},
    "outputs": ["x"],
    "cotangents": {"x": [[[0, 1]]]},
    "wrt": ["restitution"],
}


def height(restitution):
    return 1.5 * restitution - 0.45


def robots(count):
    """Some milliseconds each."""
    sweep = {"sampling": "latin_hypercube", "count": count, "vary": {"stiffness": {"low": 2e4, "high": 4e4}}}
    text = (ROOT / "bench/scenes/robot.yaml").read_text().partition("wrt:")[0]
    return f"{text}wrt: [stiffness]\nsweep: {json.dumps(sweep)}\n"


class Bench:
    """A folder to run the command line in."""

    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        contents = json.dumps(contents) if isinstance(contents, dict) else contents
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def run(self, *words, status=0, under=(), **options):
        done = subprocess.run(
            [*under, self.binary, *map(str, words)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        assert done.returncode == status, done.stderr
        return done

    def refusal(self, *words, status=1, **options):
        return self.run(*words, status=status, **options).stderr.splitlines()[-1]

    def sweep(self, scene, *flags, out="out", **options):
        self.run("sweep", self.write("scene.yaml", scene), "--out", out, *flags, **options)
        return self.results(out)

    @contextmanager
    def running(self, *words, **options):
        with (
            open(self.folder / "log", "w") as log,
            subprocess.Popen(
                [self.binary, *map(str, words)], cwd=self.folder, stdout=log, stderr=log, **options
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def lines(self, out="out"):
        return [
            line
            for path in sorted((self.folder / out).glob("*.jsonl"))
            for line in path.read_bytes().splitlines(keepends=True)
        ]

    def results(self, out="out"):
        return sorted(map(json.loads, self.lines(out)), key=lambda result: result["index"])

    def merged(self, out="out"):
        """Requires one line for each design."""
        self.run("report", out, "--jsonl", "merged")
        merged = (self.folder / "merged").read_bytes()
        assert sorted(merged.splitlines(keepends=True)) == sorted(self.lines(out))
        return merged

    def await_lines(self, count, process, out="out"):
        end = time.monotonic() + 300
        while len(self.lines(out)) < count:
            assert process.poll() is None and time.monotonic() < end, (self.folder / "log").read_text()
            time.sleep(0.002)
