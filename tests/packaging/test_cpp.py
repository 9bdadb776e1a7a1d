"""docs/cpp.md as it is written: programs built outside the checkout, against the installed CMake package."""

import math
import re

import pytest
from guides import blocks, languages
from support import ROOT
from user_shell import shell

PAGE = "docs/cpp.md"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The package, moved from where it was installed."""
    home = tmp_path_factory.mktemp("installed")
    shell(blocks(PAGE, "sh")[0].replace("$HOME", str(home)), ROOT)
    return (home / ".local").rename(tmp_path_factory.mktemp("home") / ".local")


def configure(prefix):
    return f"cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH='{prefix}' -DCMAKE_CXX_FLAGS='-Wall -Werror'"


def write_project(folder, *lines):
    (folder / "CMakeLists.txt").write_text(
        "\n".join(["cmake_minimum_required(VERSION 3.25)", "project(user LANGUAGES C CXX)", *lines])
    )


def test_the_example_finds_the_closed_form(prefix, server):
    _, commands = blocks(PAGE, "sh", server.address)
    last = shell(commands.replace("$HOME", str(prefix.parent)), ROOT).splitlines()[-1]
    assert f"`{last}`" in (ROOT / PAGE).read_text()
    forward, upward = map(float, re.findall(r"[\d.]+", last))
    second_bounce = (upward + (1 + 2 * 0.8) * math.sqrt(upward**2 + 2 * 10 * 1.25)) / 10
    assert (forward * second_bounce, second_bounce) == pytest.approx((6, 2), abs=1e-6)


def test_the_snippets_print_what_their_comments_say(prefix, server, tmp_path):
    assert languages(PAGE) == {"sh", "cmake", "cpp"}
    (project,) = blocks(PAGE, "cmake")
    first, *continuations, embedded = blocks(PAGE, "cpp", server.address)
    programs = {"remote": first.removesuffix("}\n") + "".join(continuations) + "}\n", "embedded": embedded}
    (tmp_path / "CMakeLists.txt").write_text(project)
    for name, source in programs.items():
        (tmp_path / f"{name}.cc").write_text(source)
    shell(f"{configure(prefix)}; cmake --build build", tmp_path)
    for name, source in programs.items():
        promised = ", ".join(re.findall(r"std::cout <<.*// (.*)", source)).split(", ")
        assert shell(f"'{tmp_path}/build/{name}'", ROOT).splitlines() == promised


def test_the_package_keeps_to_its_own_folder_and_needs_nothing_of_the_checkout(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["pullback"]
    for path in prefix.rglob("*.cmake"):
        assert not re.search(f"{re.escape(str(ROOT))}/|-Wall|-Werror", path.read_text()), path
    for path in prefix.rglob("*.h"):
        for header in re.findall(r'#include "(.*)"', path.read_text()):
            assert header.startswith(("absl/", "google/")) or (prefix / "include" / header).exists(), path


@pytest.mark.parametrize(
    ("request_", "hidden", "targets"),
    [("", "yaml-cpp", ["client", "core"]), ("COMPONENTS core", "gRPC", ["core"])],
)
def test_a_component_needs_only_its_own_dependencies(prefix, tmp_path, request_, hidden, targets):
    write_project(
        tmp_path,
        *(f"set(CMAKE_DISABLE_FIND_PACKAGE_{name} ON)" for name in (hidden, "Eigen3", "xsimd")),
        f"find_package(Pullback REQUIRED {request_})",
        f"find_package(Pullback REQUIRED {request_})",
        "add_executable(user user.cc)",
        *(f"target_link_libraries(user PRIVATE Pullback::{target})" for target in targets),
    )
    (tmp_path / "user.cc").touch()
    assert "Generating done" in shell(configure(prefix), tmp_path)


def test_an_unknown_component_is_named(prefix, tmp_path):
    write_project(tmp_path, "find_package(Pullback REQUIRED COMPONENTS server)")
    assert "There is no component server" in shell(f"! {configure(prefix)} 2>&1", tmp_path)
