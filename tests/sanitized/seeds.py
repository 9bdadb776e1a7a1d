"""Writes good inputs for each target of fuzz_targets.cc into FOLDER/TARGET, from the reference cases."""

import contextlib
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mesh_samples
import numpy as np
import pullback
import yaml
from PIL import ExifTags, Image
from pullback._wire.tensors import Request
from pullback.v1 import service_pb2 as pb

ROOT = Path(__file__).resolve().parents[2]
NEXT = b"<NEXT>"
MOST_BYTES = 6000


def calls(**messages):
    return NEXT.join(letter.encode() + message.SerializeToString() for letter, message in messages.items())


def evaluate_request(client, scene):
    request = Request(pb.EvaluateRequest())
    defaults = client._put_scene(request, scene)
    defaults.fill_selection(request, None, None)
    defaults.fill_loss(request, None, None, None)
    return request.whole()


def optimize_request(client, whole, method):
    request = Request(pb.OptimizeRequest(resume=True))
    output = next(iter(whole.cotangents), "x")
    defaults = client._defaults_of(None)
    defaults.fill(request, objective=[{"kind": "squared_distance", "output": output, "target": 0.3}])
    defaults.fill_optimizer(
        request, {"method": method, "variables": list(whole.wrt[:2]) or ["x"], "iterations": 2}
    )
    return request.message


def sweep_request(whole, optimize, optimizer):
    name = min(whole.wrt or whole.scene.inputs, default="x")
    column = name + "[0]" * len(whole.scene.inputs[name].shape if name in whole.scene.inputs else ())
    request = pb.SweepRequest(
        open={"request": whole, "optimizer": optimizer, "columns": [column]},
        designs={"shape": [3, 1], "values": [0.4, -1, 0.5]},
    )
    if optimizer:
        request.open.request.ClearField("cotangents")
        request.open.request.objective.extend(optimize.objective)
    return request


def seeds_of_scene(client, scene):
    whole = evaluate_request(client, scene)
    create = pb.CreateSessionRequest(scene=whole.scene)
    rollout = pb.RolloutRequest(selection=whole.selection, keep_tape=True, resume=True)
    vjp = pb.VjpRequest(cotangents=whole.cotangents, wrt=whole.wrt)
    tangents = {name: whole.scene.inputs[name] for name in whole.wrt[:1] if name in whole.scene.inputs}
    optimize = optimize_request(client, whole, "lbfgs" if len(whole.wrt) % 2 else "adam")
    yield "scene", json.dumps(scene).encode()
    yield "scene", yaml.safe_dump(scene, default_flow_style=None).encode()
    yield "request", calls(e=whole)
    yield "request", calls(s=pb.EstimateRequest(scene=whole.scene, selection=whole.selection))
    yield "request", calls(c=create, r=rollout, v=vjp, j=pb.JvpRequest(tangents=tangents))
    yield "request", calls(c=create, u=pb.UpdateSessionRequest(changes={"inputs": tangents}), o=optimize)
    yield (
        "request",
        calls(
            c=create, a=pb.JacobianRequest(wrt=whole.wrt[:1]), k=pb.CheckGradientRequest(wrt=whole.wrt[:1])
        ),
    )
    yield "request", calls(c=create, t=pb.StepRequest(open={"wrt": whole.wrt}))
    for optimizer in (None, optimize.optimizer):
        yield "request", calls(w=sweep_request(whole, optimize, optimizer))
    with client.session(scene) as session:
        session.rollout()
        optimize.session_id = session.id
        with contextlib.suppress(pullback.Error):
            list(client._connection.stream(Request(optimize), pb.OptimizeResponse))
        yield (
            "snapshot",
            session.export()[:-32]
            + NEXT
            + calls(g=pb.GetSessionRequest(current_state=True), r=rollout, o=optimize),
        )
    attachment = b""
    for tensor in whole.scene.inputs.values():
        tensor.attachment_offset = len(attachment)
        attachment += tensor.data
        tensor.ClearField("data")
    whole.attachment.size, whole.attachment.chunk = len(attachment), attachment[:5]
    chunks = [pb.EvaluateRequest(attachment={"chunk": part}) for part in (attachment[5:9], attachment[9:])]
    yield "chunks", NEXT.join(message.SerializeToString() for message in (whole, *chunks))


def seeds_of_bodies(client: pullback.Client, mesh: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    pose = {"scale": 0.2, "rotation": {"axis": [1, 2, 3], "degrees": 9}, "position": [0.4, 0.4, 0.4]}
    shapes = [{"mesh": mesh}, {"points": mesh["vertices"]}, {"capsule": {"radius": 0.5, "height": 0.5}}]
    bodies = [{**shape, **pose, "spacing": 0.1} for shape in shapes]
    settings = {"steps": 2, "dt": 0.001}
    yield from seeds_of_scene(
        client, {"simulator": "mpm", "settings": settings | {"grid": 8}, "bodies": bodies}
    )
    cloth = {"mesh": mesh, "mass": 2, "inputs": {"stiffness": 1, "bending_stiffness": 1}}
    yield from seeds_of_scene(client, {"simulator": "springs", "settings": settings, "bodies": [cloth]})


def seeds(client):
    for path in sorted((ROOT / "tests/cases").glob("*.json")):
        case = json.loads(path.read_text())
        if "error" not in case["expect"]:
            yield from seeds_of_scene(client, case["request"])
    for path in sorted([*(ROOT / "examples").glob("*.yaml"), *(ROOT / "bench/scenes").glob("*.yaml")]):
        text = re.sub(r"\bsteps: \d+", "steps: 2", path.read_text())
        yield "scene", text.encode()
        if "file" not in text:
            yield "request", calls(e=evaluate_request(client, yaml.safe_load(text.replace("1e-", "1.0e-"))))
    for kind in ({"kind": "chamfer", "direction": "both"}, {"kind": "grid_mass", "cell_size": 0.1}):
        term = {
            **kind,
            "output": "x",
            "frames": "all",
            "targets": [[[0, 1]], {"shape": [200, 2], "normal": {}}],
        }
        box = {"corner": [0.4, 0.4], "size": [0.2, 0.2], "count": [12, 12]}
        scene = {"simulator": "mpm", "settings": {"grid": 16, "dt": 1e-4, "steps": 1}, "boxes": [box]}
        yield "request", calls(e=evaluate_request(client, {**scene, "objective": [term], "wrt": ["x"]}))
    for dtype in ("<f8", ">f4", "<f2", "<i8", "u1", "?"):
        for version, order in (((1, 0), "C"), ((2, 0), "F"), ((3, 0), "C")):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.arange(6).reshape(2, 3).astype(dtype, order), version)
            yield "file", file.getvalue()
    np.savez_compressed(archive := io.BytesIO(), x=np.arange(6))
    yield "file", archive.getvalue()
    for mode, kind in (("P", "PNG"), ("RGBA", "PNG"), ("L", "JPEG"), ("RGB", "JPEG"), ("CMYK", "JPEG")):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        Image.linear_gradient("L").resize((9, 5)).convert(mode).save(picture := io.BytesIO(), kind, exif=exif)
        yield "file", picture.getvalue()
    cube = mesh_samples.CUBE, mesh_samples.triangles(mesh_samples.CUBE_QUADS)
    for write in (mesh_samples.obj, mesh_samples.text_stl, mesh_samples.binary_stl, mesh_samples.ply):
        yield "file", write(*cube)
    yield "file", mesh_samples.ply(*cube, "binary_big_endian")
    yield from seeds_of_bodies(client, {"vertices": cube[0].tolist(), "faces": cube[1].tolist()})
    for text in re.findall(r"`([^`\n]+)`", (ROOT / "docs/expressions.md").read_text()):
        yield "expression", re.sub(r"\b[a-e]\b", "y", text).encode()
    for path in sorted((ROOT / "tests/cases").glob("program-*.json")):
        yield "program", json.loads(path.read_text())["request"]["model"]["source"].encode()
    for path in sorted((ROOT / "examples/programs").glob("*.py")):
        yield "program", path.read_bytes()


def main():
    with pullback.local(threads=1) as client:
        for number, (target, data) in enumerate(seeds(client)):
            if len(data) <= MOST_BYTES:
                folder = Path(sys.argv[1], target)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()
