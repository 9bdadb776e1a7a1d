"""Starts one real server for all of the tests."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import pullback
import pytest
from pullback.v1 import service_pb2_grpc

pytest.register_assert_rewrite("closed_loop", "file_samples", "pictures", "support", "sweeps")

from file_samples import Clients  # noqa: E402
from support import ROOT, Server, free_particle, serving  # noqa: E402
from sweeps import Bench  # noqa: E402
from team import make_keys  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def program_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps compiled programs out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def binary() -> str:
    return os.environ.get("PULLBACK_BINARY", str(ROOT / "build/bin/pullback"))


@pytest.fixture(scope="session")
def server(binary: str) -> Iterator[Server]:
    with serving(binary) as (process, server):
        yield server
        assert process.poll() is None, "the server died"
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="session")
def grpcurl() -> str:
    path = shutil.which("grpcurl") or shutil.which("grpcurl", path=ROOT / "build/tools/bin")
    if path is None and "CI" not in os.environ:
        pytest.skip("grpcurl is neither on PATH nor in build/tools/bin")
    assert path is not None, "CI needs grpcurl"
    return path


@pytest.fixture(scope="session")
def keys(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def client(server: Server) -> Iterator[pullback.Client]:
    with pullback.connect(server.address, timeout=60) as client:
        yield client


@pytest.fixture
def session(client: pullback.Client) -> pullback.Session:
    return client.session(free_particle())


@pytest.fixture
def both(binary: str, client: pullback.Client, tmp_path: Path) -> Clients:
    return Clients(binary, client, tmp_path)


@pytest.fixture
def cli(binary: str, tmp_path: Path) -> Bench:
    return Bench(binary, tmp_path)


@pytest.fixture
def channel(server: Server) -> Iterator[grpc.Channel]:
    with grpc.insecure_channel(server.address) as channel:
        yield channel


@pytest.fixture
def stub(channel: grpc.Channel) -> Any:
    """The generated stub, for requests that the client would never send."""
    return service_pb2_grpc.PullbackServiceStub(channel)  # type: ignore[no-untyped-call]
