"""Dependencies run one way: between the parts of the repository, and between the folders of each."""

import ast
import graphlib
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

MAY_INCLUDE = {
    "core": r"core/|absl/|Eigen/|llvm/|xsimd/|back_end_digest\.h|\w+/(functions|source)\.h",
    "cuda": r"core/(base|exec)/|cuda/|absl/|cuda_runtime",
    "proto": r"proto/|pullback/v1/|absl/|google/",
    "reader": r"reader/|core/base/errors\.h|core/geometry/|proto/|pullback/v1/|absl/|google/|CGAL/|libexif/"
    r"|rapidjson/|yaml-cpp/",
    "server": r"core/(?!simulators/\w+/)|cuda/cuda_device\.h|server/|reader/|proto/|pullback/v1/|absl/"
    r"|google/|grpc(pp)?/|boost/|openssl/|prometheus/",
    "clients/cpp": r"clients/cpp/|proto/|pullback/v1/|absl/|google/|grpcpp/",
    "clients/cli": r"clients/|core/base/errors\.h|server/(server|common/digest)\.h|reader/|proto/"
    r"|pullback/v1/|absl/|google/|grpc|boost/|CLI/|rapidjson/|yaml-cpp/",
}

# A folder may include itself, and the folders of earlier rows.
CORE_LAYERS = [
    {"base"},
    {"geometry"},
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
CLI_LAYERS = [{"formats"}, {"terminal"}, {"commands"}, {"sweep"}, {"main.cc"}]
PYTHON_LAYERS = [
    {"v1"},
    {"_base"},
    {"_wire"},
    {"_formats", "plot"},
    {"_calls"},
    {"_api"},
    {"_autodiff"},
    {"jax", "language", "mujoco", "tesseract", "torch"},
    {"__init__"},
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
        assert re.match(MAY_INCLUDE[folder], header) and ".." not in header, f"{path} includes {header}"


def heights(layers):
    return {folder: row for row, folders in enumerate(layers) for folder in folders}


@pytest.mark.parametrize(
    ("part", "layers"), [("core", CORE_LAYERS), ("server", SERVER_LAYERS), ("clients/cli", CLI_LAYERS)]
)
def test_folders_are_layers(part, layers):
    height = heights(layers)
    for path, header in includes(part):
        if header.startswith(part + "/"):
            own, other = (Path(file).relative_to(part).parts[0] for file in (path, header))
            is_own = Path(other).stem == Path(own).stem
            assert is_own or height[other] < height[own], f"{path} includes {header}"


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_the_python_client_has_layers_and_no_import_cycle():
    package, height = ROOT / "clients/python/pullback", heights(PYTHON_LAYERS)
    imports = {
        path.relative_to(package).with_suffix("").parts: {
            tuple(name.split(".")[1:]) for name in imported(path) if name.startswith("pullback.")
        }
        for path in package.rglob("*.py")
    }
    assert ("_api", "client") in imports["__init__",]
    for own, others in imports.items():
        for other in others:
            assert other[0] == own[0] or height[other[0]] < height[own[0]], f"{own} imports {other}"
    graphlib.TopologicalSorter(imports).prepare()


def test_no_folder_holds_more_than_30_source_files():
    patterns = [f"*.{suffix}" for suffix in ("cc", "h", "cuh", "py", "go", "ts")]
    files = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True).splitlines()
    ((folder, count),) = Counter(Path(file).parent for file in files).most_common(1)
    assert count <= 30, folder


def test_only_a_simulator_includes_its_own_headers():
    for path, header in includes("core"):
        if owner := re.match(r"core/simulators/(\w+)/|(\w+)/(?:functions|source)\.h", header):
            assert path.parent == Path("core/simulators", owner[owner.lastindex]), f"{path} includes {header}"


def test_only_the_transport_of_the_server_knows_of_grpc():
    transport = rf"grpc|.*\.grpc\.pb\.h|server/(\w+/)?({'|'.join(SERVER_TRANSPORT)})\.h"
    for path, header in includes("server"):
        assert path.stem in SERVER_TRANSPORT or not re.match(transport, header), f"{path} includes {header}"


def test_the_installed_readers_need_no_server():
    for path, header in includes("clients/cli/formats") + includes("clients/cli/terminal"):
        assert not header.startswith("server/"), f"{path} includes {header}"
