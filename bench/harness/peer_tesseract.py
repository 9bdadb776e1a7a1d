"""Serves a Tesseract over HTTP on loopback, for a peer."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tesseract_core

from harness.catalogue import ROWS_FOLDER
from harness.server import STOP_SECONDS

VERSION = tesseract_core.__version__
# Tesseract makes a folder and a log for each call, so it is given a file system in memory.
MEMORY_FOLDER = "/dev/shm"


@contextmanager
def serve(api: Path) -> Iterator[tuple[tesseract_core.Tesseract, int]]:
    """Tesseract's own client, which keeps its connection, and the server's process id."""
    # The application of `tesseract-runtime serve`, on uvicorn's fastest loop and parser, with no access log.
    command = [sys.executable, "-m", "uvicorn", "tesseract_core.runtime.app_http:app"]
    command += ["--app-dir", str(ROWS_FOLDER.parent)]
    command += ["--host", "127.0.0.1", "--port", "0", "--timeout-keep-alive", "3600"]
    command += ["--loop", "uvloop", "--http", "httptools", "--no-access-log"]
    with tempfile.TemporaryDirectory(dir=MEMORY_FOLDER if os.path.isdir(MEMORY_FOLDER) else None) as folder:
        environment = os.environ | {
            "TESSERACT_API_PATH": str(api),
            "TESSERACT_OUTPUT_PATH": folder,
            "TESSERACT_OUTPUT_FORMAT": "json+base64",
        }
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                client = tesseract_core.Tesseract.from_url(_url(process))
                # Otherwise `requests` searches the environment for proxies and passwords on every call.
                client._client._session.trust_env = False
                yield client.with_encoding(output_format="json+base64"), process.pid
            finally:
                process.terminate()
                try:
                    process.wait(STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()


def _url(process: subprocess.Popen) -> str:
    printed = ""
    for line in process.stderr:
        if found := re.search(r"running on (http://127\.0\.0\.1:\d+)", line):
            return found[1]
        printed += line
    raise RuntimeError(f"the Tesseract did not start:\n{printed}")
