// One real server for each test file, with scenes and closed forms.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

import { Code, connect, type Nested, PullbackError, type Scene, Tensor } from "pullback";

const binary =
  process.env.PULLBACK_BINARY ?? fileURLToPath(new URL("../../../build/bin/pullback", import.meta.url));
const options = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"];
const env = { ...process.env, HOME: "", XDG_CACHE_HOME: "" }; // So it keeps no compiled programs.
const server = spawn(binary, ["serve", ...options], { env, stdio: ["ignore", "pipe", "ignore"] });
process.once("exit", () => server.kill());
const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
const nextAddress = async () => String((await lines.next()).value).replace(/.* /, "");

export const address = await nextAddress();
export const metricsAddress = await nextAddress();
export const client = await connect(address);

after(async () => {
  await client.close();
  server.kill();
});

const dt = 1e-3;

/** Far from the walls, so after n steps it is at x + n·dt·v + fall(n)·gravity. */
export const freeParticle = {
  simulator: "mpm",
  settings: { grid: 32, dt, steps: 100 },
  inputs: { x: [[0.4, 0.6]], v: [1, 0.5], gravity: [0, -10] },
} satisfies Scene;

export function fall(steps: number): number {
  return (dt * dt * steps * (steps + 1)) / 2;
}

export function position(steps: number, vx = 1, vy = 0.5): number[] {
  return [0.4 + steps * dt * vx, 0.6 + steps * dt * vy - 10 * fall(steps)];
}

export function assertClose(actual: Tensor | undefined, expected: Nested): void {
  const { shape, data } = Tensor.from(expected);
  assert.deepEqual(actual?.shape, shape);
  const isClose = [...data].every((value, i) => Math.abs(Number(actual.data[i]) - Number(value)) <= 1e-11);
  assert(isClose, `${JSON.stringify(actual)} is not ${JSON.stringify(expected)}`);
}

export function failure(code: Code, reason: string, field = "", message = /./) {
  return (error: unknown) => {
    assert(error instanceof PullbackError, String(error));
    assert.deepEqual(
      [Code[error.code], error.reason, error.field],
      [Code[code], reason, field],
      error.message,
    );
    assert.match(error.message, message);
    return true;
  };
}
