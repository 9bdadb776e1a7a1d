import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Code, type Progress, Tensor, type Term } from "pullback";

import { assertClose, client, failure, fall, freeParticle, position } from "./support.ts";

const diagonal = (value: number) => [
  [value, 0],
  [0, value],
];
const reach = (target: number[]): Term[] => [{ kind: "squared_distance", output: "x", target }];

test("a tape serves VJPs until it is closed", async () => {
  const session = await client.session(freeParticle);
  const run = await session.rollout({ outputs: ["x"], keepTape: true });
  const vjp = () => run.vjp({ x: [[[1, 2]]] }, { wrt: ["v", "gravity"], adjointNorms: true });
  for (const { gradients, adjointNorms } of await Promise.all([vjp(), vjp()])) {
    assertClose(gradients.v, [0.1, 0.2]);
    assertClose(gradients.gravity, [fall(100), 2 * fall(100)]);
    assert.equal(adjointNorms?.get(100), Math.sqrt(5));
  }
  assert.equal((await session.info()).tapeIds.length, 1);
  await run[Symbol.asyncDispose]();
  assert.deepEqual((await session.info()).tapeIds, []);
  await assert.rejects(vjp, failure(Code.FAILED_PRECONDITION, "NO_TAPE"));
});

test("several directions go in one call", async () => {
  const run = await (await client.session(freeParticle)).rollout({ outputs: ["x"], keepTape: true });
  const { gradients } = await run.vjp(
    { x: new Tensor([1, 0, 0, 1], [2, 1, 1, 2]) },
    { wrt: ["v"], directions: 2 },
  );
  assertClose(gradients.v, diagonal(0.1));
  const { tangents } = await run.jvp({ v: diagonal(1) }, { directions: 2 });
  assertClose(tangents.x, [[[[0.1, 0]]], [[[0, 0.1]]]]);
});

test("a Jacobian comes from a scene or a session, in either mode", async () => {
  const options = { settings: { steps: 50 }, outputs: ["x"], wrt: ["v", "gravity"] };
  for (const { outputs, jacobians } of [
    await client.jacobian(freeParticle, { ...options, mode: "forward" }),
    await (await client.session(freeParticle)).jacobian({ ...options, mode: "reverse" }),
  ]) {
    assertClose(outputs.x, [[position(50)]]);
    assertClose(jacobians.x?.v, [[diagonal(0.05)]]);
    assertClose(jacobians.x?.gravity, [[diagonal(fall(50))]]);
  }
});

test("evaluate differentiates an objective", async () => {
  const { loss, gradients } = await client.evaluate(freeParticle, {
    objective: reach(position(100, -4)),
    wrt: ["v"],
  });
  assertClose(Tensor.from(loss ?? NaN), 0.25);
  assertClose(gradients.v, [0.1, 0]);
});

test("optimize finds the throw", async () => {
  const session = await client.session(freeParticle);
  const seen: number[] = [];
  const result = await session.optimize({
    objective: reach(position(100, 2, -1)),
    optimizer: { method: "lbfgs", variables: ["v"] },
    onProgress: ({ iteration }) => seen.push(iteration),
  });
  assert.deepEqual(seen, [...Array(result.iteration + 1).keys()]);
  assertClose(result.best.inputs.v, [2, -1]);
  await session.update(result.best);
  assertClose((await session.rollout()).outputs.x, [[position(100, 2, -1)]]);
});

test("progress keeps the best, and its callback can stop the call", async () => {
  const seen: Progress[] = [];
  // At this rate each update doubles the miss, so the start stays the best.
  const optimization = client.optimize(freeParticle, {
    objective: reach(position(100, 1.001)),
    optimizer: { method: "gradient_descent", learningRate: 150, variables: [{ input: "v" }] },
    onProgress: (progress) => (seen.push(progress) === 3 ? Promise.reject(new Error("enough")) : undefined),
  });
  await assert.rejects(optimization, /enough/);
  assert.deepEqual(
    seen.map(({ bestIteration }) => bestIteration),
    [0, 0, 0],
  );
  assertClose(seen[2]?.best.inputs.v, [1, 0.5]);
});

test("a slow reader still sees every iteration before a failure", async () => {
  let seen = 0;
  // Each update throws the particle faster, until it leaves the grid.
  const optimization = client.optimize(freeParticle, {
    objective: [
      { kind: "linear", input: "v", weight: [-1, 0] },
      { kind: "linear", output: "x", weight: [-1, 0] },
    ],
    optimizer: { method: "gradient_descent", learningRate: 1, iterations: 5000, variables: ["v"] },
    onProgress: () => (++seen === 1 ? sleep(500) : undefined),
  });
  await assert.rejects(optimization, (error: Error) => error.message.startsWith(`iteration ${seen}: `));
});
