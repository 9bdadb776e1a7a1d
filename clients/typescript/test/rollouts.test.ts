import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Code, connect } from "pullback";

import {
  address,
  assertClose,
  client,
  failure,
  fall,
  freeParticle,
  metricsAddress,
  position,
} from "./support.ts";

/** A body at rest for hours of computing, whose frames come at once. */
const endless = {
  simulator: "mpm",
  settings: { grid: 64, dt: 1e-3, steps: 1e7 },
  boxes: [{ corner: [0.2, 0.2], size: [0.6, 0.6], count: [100, 100] }],
};
const centres = { outputs: [{ name: "x", mean: true }], every: 1000 };

async function cancelledRollouts(): Promise<string | undefined> {
  const lines = (await (await fetch(`http://${metricsAddress}/metrics`)).text()).split("\n");
  return lines.find((line) => line.includes('method="Rollout"') && line.includes('code="CANCELLED"'));
}

async function awaitCancellation(before: string | undefined): Promise<void> {
  const signal = AbortSignal.timeout(60_000); // It only keeps a failure from hanging.
  while ((await cancelledRollouts()) === before) await sleep(10, undefined, { signal });
}

test("a rollout gathers frames after members", async () => {
  const session = await client.session(freeParticle);
  const run = await session.rollout({
    batch: {
      v: [
        [1, 0],
        [0, 1],
      ],
    },
    outputs: ["x"],
    every: 50,
  });
  assert.deepEqual(run.steps, [0, 50, 100]);
  assertClose(run.outputs.x, [
    run.steps.map((step) => [position(step, 1, 0)]),
    run.steps.map((step) => [position(step, 0, 1)]),
  ]);
});

test("outputs with no frame axis and the report come too", async () => {
  const session = await client.session({
    simulator: "bounce",
    settings: { steps: 1, dt: 0.8, max_impacts: 2 },
    inputs: { x: [[0, 1.25]], gravity: [0, -10], restitution: 0.8 },
  });
  const { outputs, report } = await session.rollout();
  assertClose(outputs.impact_time, [[0.5, 0]]);
  assertClose(outputs.x, [[[0, 0.75]]]);
  assert.deepEqual(outputs.impacts?.data, Int32Array.of(1));
  assert.equal(report?.events, 1n);
});

test("a stream yields frames and then has a run", async () => {
  const stream = (await client.session(freeParticle)).stream({ every: 50, keepTape: true });
  const seen = [];
  for await (const { index, step, outputs } of stream) {
    seen.push([index, step]);
    assertClose(outputs.x, [position(step)]);
    assert.throws(() => stream.run, failure(Code.FAILED_PRECONDITION, "OUT_OF_ORDER"));
  }
  assert.deepEqual(seen, [
    [0, 0],
    [1, 50],
    [2, 100],
  ]);
  assertClose((await stream.run.jvp({ v: [1, 0] })).tangents.x, [[[0, 0]], [[0.05, 0]], [[0.1, 0]]]);
});

test("a failure ends a stream with its error", async () => {
  const stream = (await client.session(freeParticle)).stream({ inputs: { v: [900, 0] }, every: 50 });
  const seen: number[] = [];
  await assert.rejects(
    async () => {
      for await (const { step } of stream) seen.push(step);
    },
    failure(Code.FAILED_PRECONDITION, "SIMULATION_FAILED"),
  );
  assert.deepEqual(seen, [0]);
});

test("leaving the loop cancels the rollout", async () => {
  const [session, before] = [await client.session(endless), await cancelledRollouts()];
  for await (const { outputs } of session.stream(centres)) {
    assertClose(outputs.x, [0.5, 0.5]);
    break;
  }
  await awaitCancellation(before);
  assert.equal((await session.info()).currentStep, 0n);
});

test("a signal ends a rollout with its reason", async () => {
  const [session, before] = [await client.session(endless), await cancelledRollouts()];
  const controller = new AbortController();
  const { signal } = controller;
  await assert.rejects(async () => {
    for await (const { step } of session.stream({ ...centres, signal }))
      controller.abort(new Error(`at ${step}`));
  }, /at 0/);
  await awaitCancellation(before);
  assert.deepEqual(getEventListeners(signal, "abort"), []);
  await assert.rejects(session.rollout({ signal }), /at 0/);
  await assert.rejects(session.rollout({ signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
});

test("closing a client ends its calls", async () => {
  const own = await connect(address);
  const stream = (await own.session(endless)).stream(centres);
  await assert.rejects(
    async () => {
      for await (const { index } of stream) if (index === 0) await own.close();
    },
    failure(Code.CANCELLED, ""),
  );
});

test("a failed member is an error unless allowed", async () => {
  const session = await client.session(freeParticle);
  const options = {
    batch: {
      v: [
        [1, 0],
        [900, 0],
      ],
    },
    outputs: ["x"],
    keepTape: true,
  };
  await assert.rejects(
    session.rollout(options),
    failure(Code.FAILED_PRECONDITION, "SIMULATION_FAILED", "", /^member 1 /),
  );
  assert.deepEqual((await session.info()).tapeIds, []);

  const run = await session.rollout({ ...options, allowFailures: true });
  const { gradients, failures } = await run.vjp(
    { x: [[[[1, 0]]], [[[1, 0]]]] },
    { wrt: ["gravity"], byMember: true, allowFailures: true },
  );
  assert.deepEqual([...run.failures.keys(), ...failures.keys()], [1, 1]);
  assertClose(gradients.gravity, [
    [fall(100), 0],
    [0, 0],
  ]);
});

test("resume goes on from the expected version once", async () => {
  const session = await client.session(freeParticle);
  const options = { resume: true, expectedStateVersion: (await session.rollout()).stateVersion };
  assertClose((await session.rollout(options)).outputs.x, [[position(200)]]);
  await assert.rejects(
    session.rollout(options),
    failure(Code.ABORTED, "STALE_VERSION", "expected_state_version"),
  );
  assert.equal((await session.update({ resetState: true })).currentStep, 0n);
});
