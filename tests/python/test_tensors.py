"""Arrays of every kind and size, there and back."""

from fractions import Fraction
from typing import Any

import numpy as np
import pullback
import pytest
from grpc import StatusCode
from pullback._wire.tensors import Request, join_chunks
from pullback.v1 import service_pb2
from support import DT, assert_close, fails, free_particle

MATRIX = np.array([[1, 2], [3, 4]])
DTYPES = ["u1", "i1", "<i2", ">i4", "u4", "i8", ">u8", "f2", "f4", ">f4", ">f8", "longdouble", "object"]


@pytest.mark.parametrize(
    "matrix",
    [
        *(MATRIX.astype(dtype) for dtype in DTYPES),
        np.asfortranarray(MATRIX),
        np.array([[4.0, 3.0], [2.0, 1.0]])[::-1, ::-1],
        np.kron(MATRIX, np.ones((2, 2)))[::2, ::2],
        np.frombuffer(b"\0" + MATRIX.astype("f8").tobytes(), "f8", offset=1).reshape(2, 2),
        ((1, 2.0), [Fraction(3), np.float32(4)]),
    ],
)
def test_any_layout_and_real_dtype_arrives(session: pullback.Session, matrix: Any) -> None:
    session.update(inputs={"C": matrix})
    assert_close(session.inputs("C")["C"], MATRIX, 0)


def test_scalars_and_booleans_arrive(session: pullback.Session) -> None:
    session.update(inputs={"mass": np.float32(2.5), "material": [False]})
    inputs = session.inputs("mass", "material")
    assert (inputs["mass"].tolist(), inputs["material"].tolist()) == (2.5, [0])


@pytest.mark.parametrize(
    ("value", "rule"),
    [
        ([[1, 2], [3]], "rectangular"),
        ([np.zeros(2), np.zeros(3)], "rectangular"),
        ("fast", "real numbers"),
        (["1", "2"], "real numbers"),
        ([1, None], "real numbers"),
        (None, "real numbers"),
        ([1j, 0], "real numbers"),
        (np.array(["2020"], "datetime64[Y]"), "real numbers"),
        ([np.nan, 0], "finite"),
    ],
)
def test_a_bad_array_is_named(session: pullback.Session, value: Any, rule: str) -> None:
    with fails(match=r"inputs\.v") as caught:
        session.rollout(inputs={"v": value})
    assert caught.value.field.startswith("inputs.v") and rule in caught.value.rule


def test_results_can_be_changed_in_place(client: pullback.Client) -> None:
    result = client.evaluate(free_particle(), cotangents={"x": [[[1, 0]]]}, wrt=["v"])
    assert all(array.flags.writeable for array in [*result.outputs.values(), *result.gradients.values()])


def test_a_50_mb_tensor_goes_both_ways(client: pullback.Client) -> None:
    steps, controls = 100, 62_500
    actuation = np.random.default_rng(0).uniform(-0.1, 0.1, (steps, controls))
    assert actuation.nbytes == 50_000_000
    scene = free_particle(settings={"grid": 32, "dt": DT, "steps": steps})
    scene["inputs"] |= {"actuator": controls - 1, "actuation": actuation}
    session = client.session(scene)
    assert np.array_equal(session.inputs("actuation")["actuation"], actuation)

    # Only the last control has a muscle, so the same scene with that one alone has the same gradient.
    cotangents = {"F": np.ones((1, 1, 2, 2))}
    gradient = session.rollout(keep_tape=True).vjp(cotangents, wrt=["actuation"])["actuation"]
    scene["inputs"] |= {"actuator": 0, "actuation": actuation[:, -1:]}
    expected = client.evaluate(scene, cotangents=cotangents, wrt=["actuation"]).gradients["actuation"]
    assert expected.any() and not gradient[:, :-1].any()
    assert_close(gradient[:, -1:], expected)


def test_frames_and_cotangents_larger_than_a_message(client: pullback.Client) -> None:
    random = np.random.default_rng(0)
    x = random.uniform(0.3, 0.7, (2, 300_001)).T
    v = random.uniform(-1, 1, x.shape).astype(np.float32)
    scene = free_particle(settings={"grid": 32, "dt": DT, "steps": 1}, inputs={"x": x, "v": v})
    run = client.session(scene).rollout(outputs=["x", "v"], frames="all", keep_tape=True)
    assert np.array_equal(run.outputs["x"][0], x) and np.array_equal(run.outputs["v"][0], v)
    assert_close(run.outputs["x"][1], x + DT * run.outputs["v"][1])
    gradients = run.vjp({"x": [v, 0 * v], "v": [x, 0 * x]}, wrt=["x", "v"])
    assert np.array_equal(gradients["x"], v) and np.array_equal(gradients["v"], x)


def test_many_middling_tensors_still_make_small_messages() -> None:
    arrays = {f"t{i}": np.full(60_001, i, "f4" if i % 2 else "f8") for i in range(20)}
    request = Request(service_pb2.VjpRequest())
    for name, array in arrays.items():
        request.put(request.message.cotangents[name], array)
    messages = list(request.stream())
    parsed = [service_pb2.VjpRequest.FromString(message) for message in messages]
    assert parsed[0].cotangents["t0"].data
    assert max(map(len, messages)) < 2**20 + 1024
    assert [part.SerializeToString() for part in parsed[1:]] == messages[1:]
    assert Request.of(request.whole()).whole() == request.whole()

    (response,) = join_chunks(iter(messages), service_pb2.VjpRequest)
    for name, array in response.arrays(response.message.cotangents).items():
        assert np.array_equal(array, arrays[name]) and array.flags.aligned and array.flags.writeable
    with fails(StatusCode.DATA_LOSS):
        list(join_chunks(iter(messages[:-1]), service_pb2.VjpRequest))
