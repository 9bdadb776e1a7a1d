"""Dependencies run one way: between the parts of the repository, and inside the core and the server."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

MAY_INCLUDE = {
    "core": r"core/|absl/|Eigen/|llvm/|xsimd/|back_end_digest\.h|\w+/(functions|source)\.h",
    "cuda": r"core/(base|exec)/|cuda/|absl/|cuda_runtime",
    "proto": r"proto/|pullback/v1/|absl/|google/",
    "server": r"core/(?!simulators/\w+/)|cuda/cuda_device\.h|server/|proto/|pullback/v1/|absl/|google/"
    r"|grpc(pp)?/|boost/|openssl/|prometheus/",
    "clients/cpp": r"clients/cpp/|proto/|pullback/v1/|absl/|google/|grpcpp/",
    "clients/cli": r"clients/|server/server\.h|proto/|pullback/v1/|absl/|google/|grpc|CLI/|yaml-cpp/",
}
# Unlike the readers, which are installed for users, sweeps and resumable runs are linked only
# with the server.
SWEEPS_MAY_INCLUDE = r"|server/common/digest\.h|core/base/errors\.h|boost/|rapidjson/"

# A folder may include itself, and the folders of earlier rows.
CORE_LAYERS = [
    {"base"},
    {"exec", "scene"},
    {"autodiff", "rollout"},
    {"cells", "events", "ir"},
    {"derivatives"},
    {"language", "schedule"},
    {"runtime"},
    {"codegen"},
    {"expression", "program"},
    {"simulators"},
    {"study"},
]
SERVER_LAYERS = [
    {"common"},
    {"devices", "telemetry"},
    {"auth", "quota"},
    {"sessions"},
    {"handlers"},
    {"transport"},
    {"server.h", "server.cc"},
]
SERVER_TRANSPORT = {"authenticator", "reflection_guard", "request_stream", "server", "service"}


def includes(folder):
    """Each source under `folder` with each header that it includes, but for the system's."""
    sources = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cc", ".cu", ".cuh")]
    assert sources
    return [
        (path.relative_to(ROOT), header)
        for path in sources
        for mark, header in re.findall(r'#\s*include\s*([<"])(.+?)[">]', path.read_text())
        if (mark == '"' or re.search("/|^cuda", header))
        and not re.match(r"sys/|arpa/|simulators\.inc", header)
    ]


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_dependencies_run_one_way(folder):
    for path, header in includes(folder):
        has_server = path.parent.name == "sweep" or path.name in ("fingerprint.cc", "resumable_run.cc")
        allowed = MAY_INCLUDE[folder] + SWEEPS_MAY_INCLUDE * has_server
        assert re.match(allowed, header) and ".." not in header, f"{path} includes {header}"


@pytest.mark.parametrize(("part", "layers"), [("core", CORE_LAYERS), ("server", SERVER_LAYERS)])
def test_folders_are_layers(part, layers):
    height = {folder: row for row, folders in enumerate(layers) for folder in folders}
    for path, header in includes(part):
        if header.startswith(part + "/"):
            own, other = path.parts[1], header.split("/")[1]
            is_own = Path(other).stem == Path(own).stem
            assert is_own or height[other] < height[own], f"{path} includes {header}"


def test_only_a_simulator_includes_its_own_headers():
    for path, header in includes("core"):
        if owner := re.match(r"core/simulators/(\w+)/|(\w+)/(?:functions|source)\.h", header):
            assert path.parent == Path("core/simulators", owner[owner.lastindex]), f"{path} includes {header}"


def test_only_the_transport_of_the_server_knows_of_grpc():
    transport = rf"grpc|.*\.grpc\.pb\.h|server/(\w+/)?({'|'.join(SERVER_TRANSPORT)})\.h"
    for path, header in includes("server"):
        assert path.stem in SERVER_TRANSPORT or not re.match(transport, header), f"{path} includes {header}"


def test_the_installed_readers_need_no_server():
    build = (ROOT / "clients/cli/CMakeLists.txt").read_text()
    units = re.search(r"add_library\(pullback_cli STATIC(.*?)\)", build, re.S)[1].split()
    readers = {Path("clients/cli", unit).with_suffix("") for unit in units}
    readers.add(Path("clients/cli/scene_schema_template"))
    for path, header in includes("clients/cli"):
        if path.with_suffix("") in readers and header.startswith(("clients/cli/", "server/", "core/")):
            assert Path(header).with_suffix("") in readers, f"{path} includes {header}"
