"""Every client opens a scene file, and gets the same answer.

The programs in Go, TypeScript and C++ take an address and paths. For each path they print a line of JSON:
the loss and the sum of each output, or else the error's message.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pullback
import yaml
from file_samples import png
from mesh_samples import obj, torus
from scene_samples import LOSS, REFUSED, SAME, YAML
from support import ROOT, Server, assert_close
from toolchains import run

PROGRAMS = {
    "Go": ["go", "-C", ROOT / "clients/go", "run", "./internal/scenes"],
    "TypeScript": ["node", ROOT / "clients/typescript/test/scenes.ts"],
    "C++": [ROOT / "build/bin/pullback_client_scenes"],
}


def summary(loss, outputs):
    """Adds in order, as the programs do."""
    sums = {name: np.cumsum(values, dtype=float)[-1] for name, values in outputs.items() if np.size(values)}
    return {"loss": loss or 0, **sums}


def answers(paths, server, client, binary):
    def in_python(path):
        try:
            result = client.evaluate(path)
        except pullback.Error as error:
            return str(error)
        return summary(result.loss, result.outputs)

    def on_command_line(path):
        done = subprocess.run(
            [binary, "eval", path, "--server", server.address], capture_output=True, text=True
        )
        if done.returncode != 0:
            return done.stderr.strip()
        printed = json.loads(done.stdout)
        return summary(printed.get("loss"), printed["outputs"])

    found = {"Python": list(map(in_python, paths)), "command line": list(map(on_command_line, paths))}
    for language, program in PROGRAMS.items():
        found[language] = list(map(json.loads, run(*program, server.address, *paths).splitlines()))
    return found


def test_every_example_gives_one_answer(server, client, binary):
    paths = sorted((ROOT / "examples").rglob("*.yaml"))
    found = answers(paths, server, client, binary)
    assert len(paths) > 25 and all(isinstance(answer, dict) for answer in found["Python"])
    for language, given in found.items():
        assert dict(zip(paths, given, strict=True)) == dict(zip(paths, found["Python"], strict=True)), (
            language
        )


def test_every_way_to_save_a_scene_gives_one_answer_or_one_error(server, client, binary, tmp_path):
    np.savez_compressed(tmp_path / "start.npz", x=np.full((200_000, 2), 0.5), v=[1, 0])
    in_files = YAML.replace("[1, 0]\n", "{file: start.npz, array: v}\n").replace("frames: all", "")
    large = in_files.replace("[[0.5, 0.5]]", "{file: start.npz, array: x}").replace("[x, {", "[{")
    texts = {**SAME, "in-files": in_files, "large": large, **{case: REFUSED[case][0] for case in REFUSED}}
    for case, text in texts.items():
        (tmp_path / case).write_bytes(text.encode() if isinstance(text, str) else text)
    found = answers([tmp_path / case for case in texts], server, client, binary)
    for language, given in found.items():
        for case, answer, expected in zip(texts, given, found["Python"], strict=True):
            if case in REFUSED:
                _, line, cause = REFUSED[case]
                assert cause in answer, (language, case)
                assert language == "C++" or f"{tmp_path / case}:{line}: " in answer, (language, case)
            else:
                assert isinstance(answer, dict) and answer == expected, (language, case)


def test_every_client_opens_the_same_files(server, client, binary, tmp_path):
    (tmp_path / "real/scenes").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/scenes")
    np.save(tmp_path / "real/é😀.npy", [1, 0])
    np.save(tmp_path / "é😀.npy", [9, 9])
    text = YAML.replace("[1, 0]\n", '{file: "../é😀.npy"}\n')
    saved = {
        "plain": text.encode(),
        "utf-16": text.encode("utf-16"),
        "escaped": json.dumps(yaml.safe_load(text)).encode(),
    }
    for name, data in saved.items():
        (tmp_path / "link" / name).write_bytes(data)
    for language, given in answers(
        [tmp_path / "link" / name for name in saved], server, client, binary
    ).items():
        assert all(isinstance(answer, dict) for answer in given), (language, given)
        assert_close([answer["loss"] for answer in given], [LOSS] * len(saved))


def test_a_picture_of_the_wrong_shape_gets_advice(server, client, binary, tmp_path):
    (tmp_path / "v.png").write_bytes(png(np.zeros((3, 5))))
    (tmp_path / "scene.yaml").write_text(YAML.replace("[1, 0]\n", "{file: v.png}\n"))
    for language, (answer,) in answers([tmp_path / "scene.yaml"], server, client, binary).items():
        assert language == "C++" or "`size: [H, W]` resamples it" in answer, language


def test_every_client_fills_the_same_bodies(
    server: Server, client: pullback.Client, binary: str, tmp_path: Path
) -> None:
    (tmp_path / "ring.obj").write_bytes(obj(*torus(200, 50, 160)))
    pose = {"scale": 0.001, "rotation": {"axis": [1, 1, 0], "degrees": 30}, "position": [0.5, 0.5, 0.5]}
    scene = {
        "simulator": "mpm",
        "settings": {"grid": 16, "dt": 0.001, "steps": 2},
        "inputs": {"mass": 0.01},
        "bodies": [
            {"mesh": "ring.obj", "centered": True, "spacing": 0.02, "inputs": {"v": [1, 0, 0]}, **pose},
            {"capsule": {"radius": 40, "height": 50}, "spacing": 0.02, "mass": 2, **pose},
            {"points": [[0.3, 0.3, 0.3]], "volume": 0.001},
        ],
    }
    (tmp_path / "scene.json").write_text(json.dumps(scene))
    found = answers([tmp_path / "scene.json"], server, client, binary)
    assert isinstance(found["Python"][0], dict)
    assert found == dict.fromkeys(found, found["Python"])
