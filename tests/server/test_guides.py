"""The pages on operations and snapshots run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from guides import blocks
from support import ROOT


def test_the_server_for_a_team(binary, tmp_path):
    options = {
        "cwd": tmp_path,
        "env": {**os.environ, "PATH": f"{Path(binary).parent}:{os.environ['PATH']}"},
        "text": True,
    }
    prepare, serve, _, certify = blocks("docs/operations.md", "sh", "localhost:0")
    subprocess.run(
        ["bash", "-euc", prepare + certify], check=True, capture_output=True, timeout=120, **options
    )
    options["env"].update(PULLBACK_TLS_CERT="ada.pem", PULLBACK_TLS_KEY="ada.key")
    with subprocess.Popen(
        ["bash", "-c", f"exec {serve.strip()} --tls-client-ca team.pem"], stdout=subprocess.PIPE, **options
    ) as server:
        try:
            use = blocks("docs/operations.md", "sh", server.stdout.readline().split()[-1])[2]
            assert subprocess.check_output(["bash", "-euc", use], timeout=120, **options) == "no sessions\n"
        finally:
            server.terminate()
    assert server.returncode == 0


def test_the_page_on_snapshots(server, tmp_path):
    (snippet,) = blocks("docs/snapshots.md", "python", server.address)
    subprocess.run([sys.executable, "-c", snippet], cwd=tmp_path, check=True, timeout=600)
    assert (tmp_path / "throw.snapshot").read_bytes().startswith(b"PULLBACK")


def test_every_flag_of_serve_is_in_the_docs(binary):
    flags = set(re.findall(r"--[a-z-]+", subprocess.check_output([binary, "serve", "--help"], text=True)))
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("operations", "monitoring", "cli"))
    assert flags - set(re.findall(r"--[a-z-]+", pages)) <= {"--help"}
