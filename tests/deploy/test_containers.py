"""What can be checked of the image and the Compose file with no container engine."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from control_plane import TOOLS
from support import ROOT


def test_compose_reads_its_file_and_the_binary_takes_its_command(binary, tmp_path):
    command = [TOOLS / "docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, timeout=120))["services"]
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    words = [
        re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", word).replace("=/", f"={tmp_path}/")
        for word in services["pullback"]["command"]
    ]
    with subprocess.Popen([binary, *words], stdout=subprocess.PIPE, text=True) as process:
        greeting = process.stdout.readline()
        process.kill()
    assert greeting.startswith("listening on ")


@pytest.mark.parametrize("name", ["prometheus.yml", "prometheus-kubernetes.yml"])
def test_prometheus_takes_its_configuration(name, tmp_path):
    shutil.copytree(ROOT / "deploy/monitoring", tmp_path, dirs_exist_ok=True)
    config = yaml.safe_load((tmp_path / name).read_text())
    config["scrape_configs"][0].pop("kubernetes_sd_configs", None)  # Debian builds promtool without it.
    (tmp_path / name).write_text(yaml.safe_dump(config))
    command = [ROOT / "build/tools/bin/promtool", "check", "config", tmp_path / name]
    assert "1 rule files found" in subprocess.check_output(command, text=True, timeout=120)


def test_the_images_context_is_enough_to_configure_the_build(tmp_path):
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    command = [
        "cmake",
        "-S",
        tmp_path,
        "-B",
        tmp_path / "build",
        "-G",
        "Ninja",
        f"-DCMAKE_IGNORE_PREFIX_PATH={ROOT}/build/tools",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_the_images_tags_are_this_releases(binary):
    version = subprocess.check_output([binary, "--version"], text=True).split()[-1]
    text = "".join(path.read_text() for path in (ROOT / "deploy").rglob("*") if path.is_file())
    assert set(re.findall(r"(?:newTag: |pullback:)(\d+\.\d+\.\d+)", text)) == {version}
