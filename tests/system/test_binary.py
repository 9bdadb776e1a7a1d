"""Promises about the built binary as a whole: its memory, its instruction sets and its devices."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PULLBACK_BINARY", str(ROOT / "build/bin/pullback"))
BENCHMARK = ROOT / "bench/scenes/mpm2d.yaml"


def evaluate(scene, *flags, prefix=()):
    return json.loads(subprocess.check_output([*prefix, BINARY, "eval", scene, *flags]))


def test_the_benchmark_scene_has_its_published_answer_in_the_same_bytes_on_any_threads_and_budget():
    answer = evaluate(BENCHMARK, "--device", "cpu", "--threads", "1")
    assert answer["outputs"]["x"][0] == pytest.approx([0.24792, 0.28029], abs=1e-5)
    assert answer["gradients"]["v"] == pytest.approx([-0.0163, 0.0317], abs=2e-4)
    for budget in ("1GiB", "64MiB", "4MiB"):
        assert evaluate(BENCHMARK, "--device", "cpu", "--threads", "2", "--tape-memory", budget) == answer


def test_a_gradient_through_20000_steps_fits_in_256_mib(tmp_path):
    scene = tmp_path / "long.yaml"
    scene.write_text(BENCHMARK.read_text().replace("steps: 1024", "steps: 20000"))
    report = tmp_path / "peak"
    answer = evaluate(scene, "--device", "cpu", prefix=("/usr/bin/time", "-f", "%M", "-o", report))
    assert any(answer["gradients"]["v"])
    assert int(report.read_text()) * 1024 < 256 * 2**20


on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several instruction sets")


@on_x86
@pytest.mark.parametrize(("processor", "widest"), [("core2duo", "baseline"), ("Haswell", "avx2")])
def test_an_older_processor_runs_its_own_kernels_which_a_newer_one_can_ask_for(tmp_path, processor, widest):
    emulated = ("qemu-x86_64", "-cpu", processor)
    case = json.loads((ROOT / "tests/cases/mpm2d-muscles.json").read_text())
    for precision, tolerance in (("float64", 1e-6), ("float32", 1e-3)):
        case["request"]["settings"]["precision"] = precision
        scene = tmp_path / "scene.json"
        scene.write_text(json.dumps(case["request"]))
        answer = evaluate(scene, "--device", "cpu", prefix=emulated)
        expected = case["expect"]["gradients"]["policy_b0"]
        assert answer["gradients"]["policy_b0"] == pytest.approx(expected, rel=tolerance)

    # The C library picks its own tanh and sin by the processor, so this scene has no policy.
    scene.write_text(BENCHMARK.read_text().replace("steps: 1024", "steps: 3"))
    answer = evaluate(scene, "--device", "cpu", prefix=emulated)
    if widest == "baseline" or "avx2" in Path("/proc/cpuinfo").read_text():
        assert evaluate(scene, "--device", "cpu", "--instruction-set", widest) == answer
    command = [*emulated, BINARY, "eval", scene, "--instruction-set", "avx512"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "--instruction-set is avx512, but this processor lacks it" in refused.stderr


@on_x86
def test_the_linker_can_give_no_avx512_code_to_a_narrower_caller():
    units = list(ROOT.glob("build/core/CMakeFiles/pullback_avx512_kernels.dir/*/*.o"))
    units = [unit for unit in units if unit.name != "tables.cc.o"]
    assert units
    symbols = subprocess.check_output(["nm", "--demangle", *units], text=True).splitlines()
    assert [line for line in symbols if " W " in line and "xsimd::avx512f" not in line] == []


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_asking_for_cuda_without_a_gpu_is_an_error():
    run = subprocess.run([BINARY, "eval", BENCHMARK, "--device", "cuda"], capture_output=True, text=True)
    assert run.returncode == 1
    assert not run.stdout
    required = os.environ.get("PULLBACK_CUDA") == "on"
    assert re.search("no NVIDIA driver" if required else "no NVIDIA driver|no CUDA", run.stderr)


def test_the_api_page_gets_a_gradient_from_grpcurl(grpcurl):
    snippet = shlex.split(re.search(r"```sh\ngrpcurl(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)[1])
    with subprocess.Popen(
        [BINARY, "serve", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            snippet[snippet.index("localhost:50051")] = server.stdout.readline().split()[-1]
            reply = json.loads(subprocess.check_output([grpcurl, *snippet], timeout=60))
        finally:
            server.terminate()
    assert reply["gradients"]["v"]["values"] == pytest.approx([0.1, 0])
