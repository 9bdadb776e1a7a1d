import assert from "node:assert/strict";
import { test } from "node:test";
import { promisify } from "node:util";

import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import { Code, connect, type EvaluateOptions } from "pullback";
import { EvaluateResponseSchema, PullbackService } from "pullback/v1/service_pb";

import { address, client, failure, freeParticle } from "./support.ts";

test("an error names the field, its value and the rule", async () => {
  const scene = { ...freeParticle, inputs: { ...freeParticle.inputs, mass: -1 } };
  await assert.rejects(client.session(scene), {
    name: "PullbackError",
    code: Code.INVALID_ARGUMENT,
    reason: "INVALID_VALUE",
    field: "inputs.mass",
    value: "-1",
    rule: /^must/,
  });
});

test("options that no compiler has checked are checked", async () => {
  const cases: [unknown, string, string][] = [
    [{ by_member: true }, "UNKNOWN_NAME", "by_member"],
    [{ plainNumbers: true }, "UNKNOWN_NAME", "plainNumbers"],
    [{ wrt: "v" }, "INVALID_VALUE", "wrt"],
    [{ byMember: 1 }, "INVALID_VALUE", "byMember"],
    [{ frames: [1, 2.5] }, "INVALID_VALUE", "selection.frames[1]"],
    [{ objective: [{ kind: "square" }] }, "UNKNOWN_NAME", "objective[0].kind"],
    [{ cotangents: new Map([["x", 1]]) }, "INVALID_VALUE", "cotangents"],
  ];
  for (const [options, reason, field] of cases) {
    await assert.rejects(
      client.evaluate(freeParticle, options as EvaluateOptions),
      failure(Code.INVALID_ARGUMENT, reason, field),
    );
  }
  const scene = { ...freeParticle, settings: { steps: 1n as unknown as number } };
  await assert.rejects(
    client.evaluate(scene),
    failure(Code.INVALID_ARGUMENT, "INVALID_VALUE", "settings.steps"),
  );
});

test("a program is described and differentiated", async () => {
  const model = { source: "u: State\nrate: Input\ndef step(k, t):\n    u *= rate\n" };
  assert.equal((await client.describe("program", { model })).inputs[1]?.name, "rate");
  const { loss, gradients } = await client.evaluate(
    { simulator: "program", model, settings: { steps: 3, dt: 1 }, inputs: { u: 1, rate: 2 } },
    { objective: [{ kind: "expression", expression: "u" }], wrt: ["rate"] },
  );
  assert.deepEqual([loss, gradients.rate?.data[0]], [8, 12]);
});

test("schemas and estimates", async () => {
  assert((await client.simulators()).some(({ name }) => name === "mpm"));
  assert.equal((await client.describe("wave")).name, "wave");
  assert.deepEqual((await client.estimate(freeParticle, { every: 50 })).outputs.x?.shape, [3n, 1n, 2n]);
});

test("closing frees sessions", async () => {
  const own = await connect(address);
  const [first, second] = [await own.session(freeParticle), await own.session(freeParticle)];
  await first[Symbol.asyncDispose]();
  await assert.rejects(first.info(), failure(Code.NOT_FOUND, "SESSION_NOT_FOUND", "session_id"));
  assert.deepEqual(
    (await client.sessions()).map(({ id }) => id),
    [second.id],
  );
  await own[Symbol.asyncDispose]();
  assert.deepEqual(await client.sessions(), []);
  await assert.rejects(second.rollout(), failure(Code.FAILED_PRECONDITION, "CLOSED"));
});

test("a broken response is data loss, and a stopped server is unavailable", async (t) => {
  let script: MessageInitShape<typeof EvaluateResponseSchema>[] = [{}];
  const server = new grpc.Server();
  t.after(() => {
    server.forceShutdown();
  });
  for (const name of ["GetServerInfo", "Evaluate"]) {
    const answer = (call: grpc.ServerDuplexStream<Buffer, Uint8Array>) => {
      for (const message of script)
        call.write(toBinary(EvaluateResponseSchema, create(EvaluateResponseSchema, message)));
      call.end();
    };
    server.register(
      `/${PullbackService.typeName}/${name}`,
      answer,
      (bytes) => Buffer.from(bytes),
      (bytes) => bytes,
      "bidi",
    );
  }
  const port = await promisify(server.bindAsync.bind(server))(
    "127.0.0.1:0",
    grpc.ServerCredentials.createInsecure(),
  );
  const scripted = await connect(`127.0.0.1:${port}`);

  const first = { outputs: { x: { shape: [2n], attachmentOffset: 8n } }, attachment: { size: 16n } };
  const chunk = (size: number) => ({ attachment: { chunk: new Uint8Array(size) } });
  const cases: [RegExp, typeof script][] = [
    [/no response/, []],
    [/broke off after 8/, [first, chunk(8)]],
    [/broke off after 0/, [first, chunk(24)]],
    [/does not fill/, [first, chunk(16)]],
  ];
  for (const [message, messages] of cases) {
    script = messages;
    await assert.rejects(scripted.evaluate(freeParticle), failure(Code.DATA_LOSS, "", "", message));
  }

  await scripted.close();
  await promisify(server.tryShutdown.bind(server))();
  await assert.rejects(
    connect(`127.0.0.1:${port}`),
    failure(Code.UNAVAILABLE, "", "", new RegExp(`:${port}`)),
  );
});

test("a client may insist on a device", async () => {
  await (await connect(address, { device: "cpu" })).close();
  await assert.rejects(connect(address, { device: "gpu" as "cpu" }), {
    code: Code.INVALID_ARGUMENT,
    field: "device",
  });
});

test("a token leaves the machine in clear text only if that is allowed", async () => {
  // This name reaches the loopback server, but a client cannot know that.
  const elsewhere = `ipv4:${address}`;
  await assert.rejects(connect(elsewhere, { token: "secret" }), {
    code: Code.INVALID_ARGUMENT,
    field: "token",
  });
  await (await connect(elsewhere, { token: "secret", allowPlaintextToken: true })).close();
  await (await connect(address, { token: "secret" })).close();
});
