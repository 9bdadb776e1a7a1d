// This client's part in tests/clients/test_agreement.py, which says what it does.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";

import { connect, Tensor } from "pullback";

const side = 1024;
const [address, heightIn, heightOut] = process.argv.slice(2);
assert(address && heightIn && heightOut, "usage: probe.ts ADDRESS HEIGHT_IN HEIGHT_OUT");
const {
  PULLBACK_TOKEN: token = "",
  PULLBACK_TLS_CA: ca,
  PULLBACK_TLS_CERT: cert = "",
  PULLBACK_TLS_KEY: key = "",
} = process.env;
const client = await connect(address, { token, tls: ca ? { ca, cert, key } : false });

const original = await client.session({
  simulator: "bounce",
  settings: { steps: 1, dt: 0.8 },
  inputs: { x: [[0, 1.25]], v: [2, -1], gravity: [0, -10], restitution: 0.8 },
});
const ball = await client.attach((await client.importSession(await original.export())).release());
const run = await ball.rollout({ keepTape: true });
const { gradients } = await run.vjp({ x: [[[1, 1]]] }, { wrt: ["v", "restitution"] });
console.log(JSON.stringify([gradients.v?.toList(), gradients.restitution].flat()));

const height = new Tensor(new Float64Array(new Uint8Array(await readFile(heightIn)).buffer), [side, side]);
const { outputs } = await client.evaluate(
  { simulator: "wave", settings: { steps: 1, dt: 0.5, dx: 1 }, inputs: { height, speed: 1 } },
  { outputs: ["height"] },
);
assert(outputs.height);
await writeFile(heightOut, outputs.height.data);
await client.close();
