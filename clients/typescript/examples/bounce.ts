// Finds, by gradient descent through an impact, the throw and the restitution that put a ball on a target.

import assert from "node:assert/strict";
import { parseArgs } from "node:util";

import { connect, type Session } from "pullback";

const [height, gravity, duration] = [1.25, 10, 0.8];
const target = { x: 2, y: 0.6 };
const learningRate = 0.5;

async function descend(session: Session): Promise<{ speed: number; restitution: number }> {
  let [speed, restitution] = [1, 0.9];
  for (let iteration = 0; iteration < 200; ++iteration) {
    const run = await session.rollout({ inputs: { v: [speed, 0], restitution }, keepTape: true });
    try {
      const { x } = run.outputs; // [frame, particle, axis]
      assert(x);
      const miss = [x.get(0, 0, 0) - target.x, x.get(0, 0, 1) - target.y];
      const distance = Math.hypot(...miss);
      if (iteration % 10 === 0) console.log(`iteration ${iteration}: misses by ${distance.toPrecision(3)}`);
      if (distance < 1e-9) return { speed, restitution };

      // The loss is half of the squared distance, so the miss is its cotangent.
      const { gradients } = await run.vjp({ x: [[miss]] }, { wrt: ["v", "restitution"] });
      assert(gradients.v && gradients.restitution);
      speed -= learningRate * gradients.v.get(0);
      restitution -= learningRate * gradients.restitution.get();
    } finally {
      await run.close();
    }
  }
  throw new Error("the descent did not converge");
}

/** Compares with the closed form. The ball lands at speed g·fall, and leaves with restitution times that. */
function check({ speed, restitution }: { speed: number; restitution: number }): void {
  const fall = Math.sqrt((2 * height) / gravity);
  const rise = duration - fall;
  const wantSpeed = target.x / duration;
  const wantRestitution = (target.y + (gravity * rise ** 2) / 2) / (gravity * fall * rise);
  console.log(`speed ${speed.toFixed(6)} (closed form ${wantSpeed.toFixed(6)})`);
  console.log(`restitution ${restitution.toFixed(6)} (closed form ${wantRestitution.toFixed(6)})`);
  assert(
    Math.hypot(speed - wantSpeed, restitution - wantRestitution) < 1e-8,
    "the result differs from the closed form",
  );
}

const { values } = parseArgs({ options: { server: { type: "string", default: "localhost:50051" } } });
const client = await connect(values.server);
try {
  const session = await client.session({
    simulator: "bounce",
    settings: { steps: 1, dt: duration },
    inputs: { x: [[0, height]], gravity: [0, -gravity], restitution: 0.9 },
  });
  check(await descend(session));
} finally {
  await client.close();
}
