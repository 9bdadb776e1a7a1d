"""docs/install.md as it is written: the packages, installed outside the checkout."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from guides import ADDRESS, blocks, languages
from support import ROOT
from user_shell import ENVIRONMENT, shell

PAGE = "docs/install.md"
BUILD, ONE_WHEEL, DEBIAN, *CLIENT_ALONE = blocks(PAGE, "sh")
ACTIVATE = ". venv/bin/activate\n"
# The ball lands at 5 m/s after 0.5 s, and 0.3 s later its height is 1.5 e - 0.45.
RESTITUTION = pytest.approx((0.75 + 0.45) / 1.5, abs=1e-9)
DOUBLING = """
import pullback
model = {"source": "x: State = 1\\ndef step(k, t): x *= 2"}
scene = {"simulator": "program", "model": model, "settings": {"steps": 3, "dt": 1}, "objective": "x"}
with pullback.local() as client:
    print(client.evaluate(scene, wrt=["x"]).gradients["x"])
"""
# What manylinux lets a wheel take from the machine.
SYSTEM_LIBRARY = r"(lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z|atomic)|ld-linux[\w-]*)\.so"


@pytest.fixture(scope="module")
def packages():
    assert shell(BUILD + 'echo "$CHECKOUT"', ROOT).splitlines()[-1] == ENVIRONMENT["CHECKOUT"]
    return ROOT / "build/packages"


@pytest.fixture(scope="module")
def debian_root(packages, tmp_path_factory):
    """Where the page's command put the package: apt only resolves it, and dpkg installs it privately."""
    root = tmp_path_factory.mktemp("root")
    private_sudo = """
        sudo() {
          "$@" --simulate
          mkdir -p var/lib/dpkg && touch var/lib/dpkg/status
          dpkg --root="$PWD" --log="$PWD/dpkg.log" --force-not-root,depends,bad-path --install "${@: -1}"
        }
    """
    assert "Inst pullback " in shell(private_sudo + DEBIAN.splitlines()[0], root)
    return root


@pytest.fixture(scope="module")
def debian_server(debian_root):
    _, serve = DEBIAN.replace(ADDRESS, "127.0.0.1:0").splitlines()
    environment = {"PATH": str(debian_root / "usr/bin")}
    with subprocess.Popen(serve.split(), env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().removeprefix("listening on ").strip()
        finally:
            process.kill()


def linked_libraries(program):
    return {
        name: Path(path).resolve()
        for name, path in re.findall(r"(\S+) => (/\S+)", shell(f"ldd '{program}'", "/"))
    }


def test_the_page_has_no_blocks_but_those_that_run_here():
    assert languages(PAGE) == {"sh", "python"}
    assert len(blocks(PAGE, "python")) == 2


def test_the_platform_wheel_alone_optimises(packages, tmp_path):
    (wheel,) = packages.glob("*manylinux*.whl")
    _, version, *_, platform = wheel.stem.split("-")
    assert shell(ONE_WHEEL, tmp_path).splitlines()[-1].split()[-1] == version
    # With no PATH, only the wheel's own program can be found.
    assert float(shell("PATH= venv/bin/python -", tmp_path, blocks(PAGE, "python")[0])) == RESTITUTION
    # Nor can a compiler, and LLVM is not among the libraries below.
    assert float(shell("PATH= XDG_CACHE_HOME=$PWD venv/bin/python -", tmp_path, DOUBLING)) == 8
    refusal = shell(ACTIVATE + "pullback simulators --device cuda 2>&1 || echo status $?", tmp_path)
    assert "this build has no CUDA" in refusal and refusal.endswith("status 1\n")

    (program,) = tmp_path.glob("venv/lib/*/site-packages/pullback/bin/pullback")
    carried = []
    for name, path in linked_libraries(program).items():
        if path.is_relative_to(tmp_path):
            carried.append(path)
        else:
            assert re.match(SYSTEM_LIBRARY, name), f"{name} is not in the wheel"
    assert any("grpc" in path.name for path in carried) and not any("LLVM" in path.name for path in carried)
    assert list(tmp_path.glob("venv/lib/*/site-packages/pullback-*.dist-info/licenses/libgrpc*/copyright"))
    symbols = subprocess.check_output(["objdump", "--private-headers", program, *carried], text=True)
    newest_glibc = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", symbols)))
    assert newest_glibc <= min(map(int, re.findall(r"manylinux_2_(\d+)", platform)))


@pytest.mark.parametrize("install", CLIENT_ALONE, ids=["wheel", "git", "path"])
def test_the_client_alone_optimises_on_the_debian_server(install, debian_server, tmp_path):
    if "$CHECKOUT/clients" in install:  # pip builds in the folder that it is given.
        shutil.copytree(ROOT / "clients/python", tmp_path / "copy/clients/python")
        install = 'CHECKOUT="$PWD/copy"\n' + install
    shell("python3 -m venv venv\n" + ACTIVATE + install, tmp_path)
    first, second = blocks(PAGE, "python", debian_server)
    script = first[: first.index("with pullback")] + second + "print(pullback.__file__)"
    answer, source = shell(ACTIVATE + "python -", tmp_path, script).splitlines()
    assert float(answer) == RESTITUTION
    assert Path(source).is_relative_to(tmp_path)
    assert Path(source).with_name("py.typed").exists()
    assert not (tmp_path / "venv/bin/pullback").exists()


def test_the_pure_wheel_has_every_file_of_the_client_and_no_other(packages):
    (wheel,) = packages.glob("*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == set(
        shell("git ls-files -co --exclude-standard pullback", ROOT / "clients/python").split()
    )


def test_the_debian_package_has_the_program_and_depends_on_each_of_its_libraries(packages, debian_root):
    (package,) = packages.glob("*.deb")
    program = debian_root / "usr/bin/pullback"
    assert [path for path in (debian_root / "usr").rglob("*") if path.is_file()] == [program]
    fields = shell(f"dpkg-deb --show --showformat='${{Version}}\n${{Depends}}' '{package}'", "/")
    version, depends = fields.splitlines()
    assert list(packages.glob(f"pullback-{version}-*-any.whl"))
    paths = linked_libraries(program)
    needed = re.findall(r"NEEDED +(lib\S+)", shell(f"objdump --private-headers '{program}'", "/"))
    patterns = [f"*{str(paths[name]).removeprefix('/usr')}" for name in needed]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    assert {line.split(":")[0] for line in owners.splitlines()} == {
        entry.split()[0] for entry in depends.split(",")
    }
