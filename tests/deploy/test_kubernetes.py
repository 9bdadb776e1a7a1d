"""The manifests and the Job, against a real control plane."""

import base64
import contextlib
import io
import os
import re
import shutil
import subprocess
import time

import grpc
import numpy as np
import pullback
import pytest
import yaml
from control_plane import NAMESPACE, TOOLS, control_plane, free_ports
from guides import blocks
from kubelet import Kubelet, command_of, environment
from support import ROOT, fails, free_particle
from sweeps import DROP, robots
from team import TOKENS, is_serving

MANIFESTS = ROOT / "deploy/kubernetes"
STRICTLY = "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def build(folder):
    return subprocess.check_output([TOOLS / "kustomize", "build", folder], text=True, timeout=120)


def servers_of(overlay):
    """The first pod of each workload."""
    workloads = [
        found for found in yaml.safe_load_all(build(MANIFESTS / overlay)) if found["apiVersion"] == "apps/v1"
    ]
    assert sorted(workload["kind"] for workload in workloads) == ["Deployment", "StatefulSet"]
    for workload in workloads:
        pod = workload["spec"]["template"]
        pod["metadata"] |= {"name": workload["metadata"]["name"] + "-0", "namespace": NAMESPACE}
        yield pod


@pytest.mark.parametrize(
    "overlay", sorted(path.parent.name for path in MANIFESTS.glob("*/kustomization.yaml"))
)
def test_the_api_server_takes_every_overlay(cluster, overlay, tmp_path):
    folder = MANIFESTS / overlay
    if "kind: Component" in (folder / "kustomization.yaml").read_text():
        parts = {"resources": [MANIFESTS / "gpu"], "components": [folder]}
        text = yaml.safe_dump({key: [os.path.relpath(paths[0], tmp_path)] for key, paths in parts.items()})
        (folder := tmp_path).joinpath("kustomization.yaml").write_text(text)
    manifests = build(folder)
    assert (
        cluster.kubectl(*STRICTLY, text=manifests).stdout.count("dry run") == manifests.count("\n---\n") + 1
    )


@pytest.mark.parametrize(
    ("old", "new"), [("runAsNonRoot: true", "runAsNonRoot: false"), ("periodSeconds", "period")]
)
def test_that_check_finds_a_fault(cluster, old, new):
    done = cluster.kubectl(*STRICTLY, text=build(MANIFESTS / "cpu").replace(old, new), check=False)
    assert done.returncode != 0 and re.search("violate PodSecurity|unknown field", done.stderr)


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_the_binary_serves_with_the_manifests_flags(binary, keys, overlay, tmp_path):
    shutil.copy(keys / "server.pem", tmp_path / "tls.crt")
    shutil.copy(keys / "server.key", tmp_path / "tls.key")
    for pod in servers_of(overlay):
        (container,) = pod["spec"]["containers"]
        assert container["resources"]["limits"].get("nvidia.com/gpu") == (1 if overlay == "gpu" else None)
        ports = dict(zip((port["containerPort"] for port in container["ports"]), free_ports(3), strict=True))
        volumes = {"tls": tmp_path, "tokens": keys, "state": tmp_path, "cache": tmp_path}
        command = command_of(pod, binary, volumes)
        for number, port in ports.items():
            command = [word.replace(f"0.0.0.0:{number}", f"127.0.0.1:{port}") for word in command]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                if not process.stdout.readline():
                    message = process.stderr.read()
                    assert (
                        environment(pod)["DEVICE"] == "cuda"
                        and process.wait() == 1
                        and "--device cuda: " in message
                    ), message
                    continue
                (probed,) = {
                    ports[container[f"{kind}Probe"]["grpc"]["port"]]
                    for kind in ("startup", "readiness", "liveness")
                }
                with grpc.insecure_channel(f"127.0.0.1:{probed}") as channel:
                    assert is_serving(channel)
                with fails(grpc.StatusCode.UNAUTHENTICATED, "only the health check"):
                    pullback.connect(f"127.0.0.1:{probed}", token=TOKENS["ada"])
                with pullback.connect(
                    f"localhost:{ports[50051]}", token=TOKENS["ada"], tls_ca=keys / "ca.pem"
                ) as client:
                    address = client.session(free_particle()).info().address
                assert (address == "pullback-0.pullback.pullback.svc:50051") == ("args" in container)
            finally:
                process.kill()


def test_the_pages_commands_work(cluster, cli):
    (cli.folder / "deploy").symlink_to(ROOT / "deploy")
    (cli.folder / "examples").symlink_to(ROOT / "examples")
    _, servers, job = blocks("docs/kubernetes.md", "sh")
    path = os.pathsep.join([str(TOOLS), os.path.dirname(cli.binary), os.environ["PATH"]])
    variables = {"PATH": path, "KUBECONFIG": cluster.config, "HOME": cli.folder}
    script = servers + job.replace("create -f", "create --dry-run=server -f")
    subprocess.run(
        ["bash", "-o", "pipefail", "-euc", script], cwd=cli.folder, env=variables, check=True, timeout=300
    )
    for pod in servers_of("cpu"):
        for volume in (each for each in pod["spec"]["volumes"] if "secret" in each):
            secret = cluster.call(f"/api/v1/namespaces/{NAMESPACE}/secrets/{volume['secret']['secretName']}")
            flags = " ".join(pod["spec"]["containers"][0]["command"])
            assert set(secret["data"]) == set(re.findall(rf"/secrets/{volume['name']}/(\S+)", flags))
    cli.write("kustomization.yaml", blocks("docs/kubernetes.md", "yaml")[0])
    assert "image: team/pullback:0.1.0-cuda" in build(cli.folder)


def test_the_example_job_is_what_the_command_prints(cli):
    printed = cli.run("job", ROOT / "examples/separator_starts.yaml", "--shards", "8").stdout
    header, _, rest = (MANIFESTS / "sweep/job.yaml").read_text().partition("\n")
    assert (header, rest) == ("# pullback job examples/separator_starts.yaml --shards 8", printed)


def test_a_job_packs_the_file_that_its_scene_opens(cli):
    table = cli.write("real/designs.csv", "restitution\n0.5\n")
    cli.write("designs.csv", "restitution\n0.9\n")
    cli.write("real/scenes/drop.json", {**DROP, "sweep": {"table": "../designs.csv"}})
    (cli.folder / "link").symlink_to("real/scenes")
    packed = base64.b64encode((cli.folder / table).read_bytes()).decode()
    assert packed in cli.run("job", "link/drop.json", "--shards", "1").stdout


def test_a_job_for_gpus_or_large_files_is_valid_too(cluster, cli):
    cli.write("designs.csv", "restitution\n" + "0.5\n" * 300_000)
    words = "job", cli.write("My Drop.json", DROP), "--designs", "designs.csv", "--shards", "1000"
    assert "name that folder with --files" in cli.refusal(*words)
    assert "--name must" in cli.refusal(*words, "--name", "Big")
    text = cli.run(*words, "--files", "drop", "--gpu", "--parallelism", "10").stdout
    assert "--instruction-set" not in text
    assert (
        '"--instruction-set=avx2"' in cli.run(*words, "--files", "drop", "--instruction-set", "avx2").stdout
    )
    assert re.match(r"job.batch/my-drop-\w{8} created", cluster.kubectl(*STRICTLY, text=text).stdout)
    assert all(
        part in text for part in ("--designs=/results/drop/designs.csv", "nvidia.com/gpu: 1", "--device=cuda")
    )


def test_a_job_in_four_shards_loses_one_and_equals_a_single_process(cluster, cli):
    gravity = io.BytesIO()
    np.save(gravity, [0, -4.8])
    cli.write("data/gravity.npy", gravity.getvalue())
    scene = cli.write(
        "scenes/robot $(1).yaml", robots(2000).replace("[0, -4.8]", "{file: ../data/gravity.npy}")
    )
    cluster.kubectl("apply", "-f", MANIFESTS / "sweep/results.yaml")
    cluster.kubectl(
        "create", "-f", "-", text=cli.run("job", scene, "--shards", "4", "--name", "robots").stdout
    )
    out, victim, left = (
        "pullback-results/robots",
        cli.folder / "pullback-results/robots/shard-2-of-4.jsonl",
        None,
    )
    status, end = {}, time.monotonic() + 600
    with contextlib.closing(Kubelet(cluster, cli.binary, cli.folder)) as kubelet:
        while not status.get("completionTime"):
            assert time.monotonic() < end and not status.get("failedIndexes"), status
            kubelet.step()
            for pod, process in kubelet.running.values():
                if (
                    left is None
                    and environment(pod)["JOB_COMPLETION_INDEX"] == "2"
                    and victim.exists()
                    and victim.stat().st_size
                ):
                    process.kill()
                    process.wait()
                    left = victim.read_bytes().count(b"\n")
            time.sleep(0.02)
            status = cluster.call(f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/robots")["status"]
    assert 0 < left < 500
    assert (status["completedIndexes"], status["succeeded"], status["failed"]) == ("0-3", 4, 1)
    cli.run("sweep", scene, "--out", "alone", "--device", "cpu")
    assert cli.merged(out) == (cli.folder / "alone/shard-0-of-1.jsonl").read_bytes()
