import assert from "node:assert/strict";
import { test } from "node:test";

import { Code, type Scene, Tensor } from "pullback";

import { assertClose, client, failure, freeParticle, position } from "./support.ts";

test("a tensor is row-major, and checks each axis", () => {
  const matrix = Tensor.zeros([2, 3]);
  matrix.set([1, 0], 4);
  assert.deepEqual(matrix.data, Float64Array.of(0, 0, 0, 4, 0, 0));
  assert.equal(matrix.get(1, 0), 4);
  assert.equal(JSON.stringify(matrix), "[[0,0,0],[4,0,0]]");
  assert.equal(Tensor.from(7).toList(), 7);
  assert.deepEqual(Tensor.from([[], []]).shape, [2, 0]);
  for (const index of [[0, 3], [1, -1], [1], [0, 0, 0], [0.5, 0]])
    assert.throws(() => matrix.get(...index), RangeError);
  assert.throws(() => new Tensor([1, 2, 3], [2]), failure(Code.INVALID_ARGUMENT, "WRONG_SHAPE", "shape"));
  assert.throws(() => new Tensor([1, 2], [-1, -2]), failure(Code.INVALID_ARGUMENT, "INVALID_VALUE", "shape"));
});

test("every kind of array reaches the server, and so does a view of one", async () => {
  for (const v of [
    Float64Array.of(9, 2, -1, 9).subarray(1, 3),
    Float32Array.of(2, -1),
    Int32Array.of(2, -1),
    BigInt64Array.of(2n, -1n),
  ]) {
    const { outputs } = await client.evaluate({ ...freeParticle, inputs: { ...freeParticle.inputs, v } });
    assertClose(outputs.x, [[position(100, 2, -1)]]);
  }
});

test("results have the scene's precision", async () => {
  const { outputs } = await client.evaluate(
    { ...freeParticle, settings: { ...freeParticle.settings, precision: "float32" } },
    { frames: [0] },
  );
  assert.deepEqual(outputs.x?.data, Float32Array.of(0.4, 0.6));
});

test("the server makes draws and boxes", async () => {
  const session = await client.session({
    ...freeParticle,
    inputs: { v: { shape: [2], normal: { meanTensor: [3, 4], std: 0, seed: 2n ** 63n } } },
    boxes: [{ corner: [0.4, 0.4], size: [0.2, 0.1], count: [2, 1] }],
  });
  const { x, v } = await session.inputs();
  assertClose(v, [3, 4]);
  assertClose(x, [
    [0.45, 0.45],
    [0.55, 0.45],
  ]);
});

test("what is not a tensor is named", async () => {
  const cases: [unknown, string, string][] = [
    [[[1, 2], [3]], "WRONG_SHAPE", "inputs.v[1]"],
    [[1, "2"], "INVALID_VALUE", "inputs.v[1]"],
    [[1, [2]], "INVALID_VALUE", "inputs.v[1]"],
    [null, "INVALID_VALUE", "inputs.v"],
    [Uint8Array.of(1, 2), "INVALID_VALUE", "inputs.v"],
    [{ shape: [2], normal: { sead: 1 } }, "UNKNOWN_NAME", "inputs.v.normal.sead"],
    [{ shape: [2], normal: { seed: -1 } }, "INVALID_VALUE", "inputs.v.normal.seed"],
  ];
  for (const [v, reason, field] of cases) {
    const scene = { ...freeParticle, inputs: { v } } as Scene;
    await assert.rejects(client.session(scene), failure(Code.INVALID_ARGUMENT, reason, field));
  }
});

test("large tensors travel both ways", async () => {
  // More than gRPC's limit of 4 MiB, and not a whole number of chunks. With no speed the water stands still.
  const side = 800;
  const height = new Tensor(
    Float64Array.from({ length: side * side }, (_, i) => i),
    [side, side],
  );
  const water = { simulator: "wave", settings: { steps: 1, dt: 0.1, dx: 1 }, inputs: { height, speed: 0 } };
  const run = await (await client.session(water)).rollout({ frames: [0, 1], keepTape: true });
  const { tangents } = await run.jvp({ height });
  for (const tensor of [run.outputs.height, run.outputs.previous_height, tangents.height]) {
    assert.deepEqual(tensor?.shape, [2, side, side]);
    assert(tensor.data.every((value, i) => value === i % (side * side)));
  }

  const target = new Tensor(height.data.slice(), height.shape);
  target.set([side - 1, side - 1], side * side + 2);
  const { loss } = await client.evaluate(water, {
    objective: [{ kind: "squared_distance", output: "height", target }],
  });
  assert.equal(loss, 9);
});
