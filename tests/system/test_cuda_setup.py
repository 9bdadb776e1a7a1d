"""scripts/build picks a CUDA that the driver can run. Stand-ins play the driver, conda and CMake."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

CONDA = r"""
[[ $* =~ --prefix\ ([^ ]+).*cuda-version=([0-9.]+) ]]
mkdir -p "${BASH_REMATCH[1]}/bin"
printf '#!/bin/sh\necho release %s\n' "${BASH_REMATCH[2]}" >"${BASH_REMATCH[1]}/bin/nvcc"
chmod +x "${BASH_REMATCH[1]}/bin/nvcc"
"""
CMAKE = r"""[[ ! $* =~ CMAKE_CUDA_COMPILER=([^ ]+) ]] || echo "$* compiles with $("${BASH_REMATCH[1]}")" """


def build(folder: Path, driver: str | None, cuda: str, nvcc: str = "") -> subprocess.CompletedProcess[str]:
    shutil.copytree(ROOT / "scripts", folder / "scripts", dirs_exist_ok=True)
    (folder / "bin").mkdir(exist_ok=True)
    programs = {
        "nvidia-smi": f"echo {driver}; echo {driver}" if driver else "echo It has failed.; exit 9",
        "nvcc": f"echo release {nvcc}",
        "micromamba": CONDA,
        "cmake": CMAKE,
        "dpkg-query": "echo installed",
    }
    for name, text in programs.items():
        (folder / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (folder / "bin" / name).chmod(0o755)
    environment = {"PATH": f"{folder}/bin:/usr/bin:/bin", "CUDA_HOME": str(folder), "PULLBACK_CUDA": cuda}
    return subprocess.run(
        [folder / "scripts/build"], env=environment, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(
    ("driver", "cuda", "installed", "used"),
    [
        ("580.65.06", "auto", "", "13.0"),
        ("575.57.08", "auto", "", "12.9"),
        ("525.60.13", "on", "", "12.9"),
        ("550.54.15", "auto", "13.1", "12.9"),
        ("550.54.15", "auto", "12.4", "12.9"),
        ("580.65.06", "auto", "12.8", "12.8"),
        (None, "on", "", "13.0"),
    ],
)
def test_the_compiler_suits_the_driver(
    tmp_path: Path, driver: str | None, cuda: str, installed: str, used: str
) -> None:
    done = build(tmp_path, driver, cuda, installed)
    assert done.returncode == 0 and f"compiles with release {used}" in done.stdout, done.stderr


def test_an_earlier_install_that_the_driver_cannot_run_is_replaced(tmp_path: Path) -> None:
    assert "compiles with release 13.0" in build(tmp_path, None, "on").stdout
    assert "compiles with release 12.9" in build(tmp_path, "570.86.15", "auto").stdout


def test_only_another_compiler_starts_a_fresh_configuration(tmp_path: Path) -> None:
    (tmp_path / "build").mkdir()
    (tmp_path / "build/CMakeCache.txt").write_text(f"CMAKE_CUDA_COMPILER:STRING={tmp_path}/bin/nvcc\n")
    assert "/bin/nvcc compiles with release 13.1" in build(tmp_path, "580.65.06", "auto", "13.1").stdout
    assert "--fresh compiles with release 12.9" in build(tmp_path, "570.86.15", "auto", "13.1").stdout


@pytest.mark.parametrize(("cuda", "status"), [("auto", 0), ("on", 1)])
def test_a_driver_that_is_too_old_is_named(tmp_path: Path, cuda: str, status: int) -> None:
    done = build(tmp_path, "470.256.02", cuda, "12.8")
    assert done.returncode == status and "compiles with" not in done.stdout
    assert "driver is 470" in done.stderr and ("for the CPU alone" in done.stderr) == (cuda == "auto")
