"""The calls that take a scene as text."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pullback
import pytest
from file_samples import holder, png
from guides import blocks
from pullback.v1 import service_pb2, service_pb2_grpc
from scene_samples import GRADIENTS, LOSS, YAML
from support import assert_close, fails, free_particle, serving


def test_one_unary_call_of_a_bare_stub_gives_a_gradient(stub):
    reply = stub.Gradient(service_pb2.GradientRequest(scene=YAML))
    assert_close(reply.loss, LOSS)
    assert_close(reply.gradients["gravity"].values, GRADIENTS["gravity"])

    file = io.BytesIO()
    np.save(file, [[0.5, 0.5]])
    request = service_pb2.GradientRequest(scene=YAML.replace("[[0.5, 0.5]]", "{file: x.npy}"))
    with pytest.raises(grpc.RpcError, match=r"files\.x\.npy is required, for inputs\.x\.file"):
        stub.Gradient(request)
    request.files["x.npy"] = file.getvalue()
    request.changes.inputs["v"].values[:] = [0, 0]
    assert_close(stub.Gradient(request).loss, LOSS - 1.1)


def test_the_api_page_gets_a_gradient_from_a_bare_stub(server, capsys):
    (snippet,) = blocks("docs/api.md", "python", server.address)
    exec(snippet)
    assert capsys.readouterr().out == snippet.rpartition("# ")[2]


def test_that_call_names_the_line_unless_a_change_is_at_fault(stub):
    with pytest.raises(grpc.RpcError, match=r"scene:9: inputs\.mass is -1"):
        stub.Gradient(service_pb2.GradientRequest(scene=YAML.replace("  v: [", "  mass: -1\n  v: [")))
    request = service_pb2.GradientRequest(scene=YAML)
    request.changes.inputs["v"].values[:] = [np.nan, 0]
    with pytest.raises(grpc.RpcError) as caught:
        stub.Gradient(request)
    assert "inputs.v" in caught.value.details() and "scene:" not in caught.value.details()


def test_an_objective_brings_only_the_outputs_that_are_named(stub):
    assert set(stub.Gradient(service_pb2.GradientRequest(scene=YAML)).outputs) == {"x", "v"}
    scene = YAML.replace("outputs: [x, {name: v, mean: true}]\nframes: all\n", "")
    reply = stub.Gradient(service_pb2.GradientRequest(scene=scene))
    assert not reply.outputs
    assert_close(reply.loss, LOSS)


def test_a_failed_member_fails_that_call(stub):
    scene = YAML.split("objective")[0] + "batch: {mass: [1, -1]}"
    with pytest.raises(grpc.RpcError, match=r"member 1 failed: batch\.mass\[1\] is -1"):
        stub.Gradient(service_pb2.GradientRequest(scene=scene))


def test_a_server_opens_no_file_of_its_own(stub, tmp_path):
    np.save(tmp_path / "x.npy", [[0.5, 0.5]])
    text = YAML.replace("[[0.5, 0.5]]", f"{{file: {tmp_path}/x.npy}}").encode()
    (reply,) = stub.ReadScene(iter([service_pb2.ReadSceneRequest(text={"data": text})]))
    assert dict(reply.wanted_files) == {f"{tmp_path}/x.npy": "inputs.x.file"} and not reply.HasField(
        "request"
    )


def test_a_client_sends_no_file_that_its_scene_does_not_name(tmp_path):
    (tmp_path / "private").write_text("text")
    sent = []

    class Greedy(service_pb2_grpc.PullbackServiceServicer):
        def GetServerInfo(self, request, context):
            return service_pb2.GetServerInfoResponse()

        def ReadScene(self, requests, context):
            sent.extend(next(requests).files)
            yield service_pb2.ReadSceneResponse(wanted_files={str(tmp_path / "private"): "inputs.x.file"})

    server = grpc.server(ThreadPoolExecutor(1))
    service_pb2_grpc.add_PullbackServiceServicer_to_server(Greedy(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with pullback.connect(f"127.0.0.1:{port}") as client, fails(match="the scene does not name it"):
            client.evaluate(free_particle())
    finally:
        server.stop(0)
    assert sent == []


def test_a_small_text_or_file_cannot_take_more_than_the_budget(binary, tmp_path):
    np.savez_compressed(tmp_path / "zeros.npz", a=np.zeros((5000, 4000), np.uint8))
    (tmp_path / "tall.png").write_bytes(png(np.zeros((1, 8000)), height=8000))
    (tmp_path / "dot.png").write_bytes(png([[0]]))
    aliases = "a0: &a0 1\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(6))
    scenes = [
        aliases,
        "- [" + "1," * 1_000_000 + "1]",
        json.dumps(holder([[1] * 1_000_000])),
        json.dumps(holder({"file": "zeros.npz"})),
        json.dumps(holder({"file": "tall.png"})),
        json.dumps(holder({"file": "dot.png", "size": [8000, 8000]})),
    ]
    with (
        serving(binary, "--host-memory", "200MiB") as (_, server),
        pullback.connect(server.address) as client,
    ):
        for text in scenes:
            (tmp_path / "scene").write_text(text)
            with fails(grpc.StatusCode.RESOURCE_EXHAUSTED, "the scene"):
                client.evaluate(tmp_path / "scene")
        assert client.evaluate(free_particle()).outputs


def test_a_loop_has_its_arguments_read_once(server, session):
    before = server.calls("ReadScene", "OK")
    for speed in range(5):
        target = np.full((1, 1, 2), speed)
        objective = [{"kind": "squared_distance", "output": "x", "target": target}]
        result = session.evaluate(inputs={"v": [speed / 10, 0]}, outputs=["x"], objective=objective)
        assert_close(result.loss, np.sum((result.outputs["x"] - target) ** 2))
    assert server.calls("ReadScene", "OK") == before + 2
