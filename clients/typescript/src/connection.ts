import { EventEmitter, on } from "node:events";

import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";

import { isOnThisMachine } from "./access.js";
import { encode } from "./encode.js";
import { Code, dataLoss, fromCall, PullbackError } from "./errors.js";
import { PullbackService } from "./pullback/v1/service_pb.js";
import type { Attachment as AttachmentMessage } from "./pullback/v1/tensor_pb.js";
import { Attachment, Response } from "./wire.js";

export const methods = PullbackService.method;

type Method<Output extends DescMessage> = Pick<DescMethod, "name" | "input"> & { output: Output };

const RELEASE_MILLISECONDS = 5000;
const READ_AHEAD_BYTES = 64 << 20;
const CHANNEL_OPTIONS = {
  // With gRPC's shared pool, a new client would inherit an earlier failure's back-off.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.max_reconnect_backoff_ms": 1000,
  // A restarted pod has a new address, which gRPC would look up only every 30 s.
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  // Pings keep a long silent call alive through routers, and find a server that has gone without a word.
  "grpc.keepalive_time_ms": 60_000,
  "grpc.keepalive_timeout_ms": 60_000,
};

/** The channel to one server. */
export class Connection {
  /** The ids of the sessions that are open. */
  readonly sessions = new Set<string>();
  /** Those of them that are to stay on the server. */
  readonly released = new Set<string>();
  readonly #address: string;
  readonly #metadata: grpc.Metadata;
  readonly #client: grpc.Client;
  readonly #calls = new Set<grpc.ClientDuplexStream<object, unknown>>();
  #closed = false;

  constructor(
    address: string,
    credentials: grpc.ChannelCredentials,
    metadata: grpc.Metadata,
    options: grpc.ChannelOptions = {},
  ) {
    this.#address = address;
    this.#metadata = metadata;
    this.#client = new grpc.Client(address, credentials, {
      ...CHANNEL_OPTIONS,
      // A proxy's loopback is not ours.
      "grpc.enable_http_proxy": isOnThisMachine(address) ? 0 : 1,
      ...options,
    });
  }

  /** Makes a call, and gathers each response with its chunks. Leaving the loop cancels the call. */
  async *responses<Output extends DescMessage>(
    method: Method<Output>,
    request: object,
    signal?: AbortSignal,
  ): AsyncGenerator<Response<MessageShape<Output>>, void> {
    const messages = this.#messages(method, request, signal);
    for await (const message of messages) {
      const attachment = new Uint8Array(Number(attachmentOf(message)?.size ?? 0));
      for (let filled = 0; filled < attachment.length;) {
        const chunk = attachmentOf((await messages.next()).value)?.chunk;
        if (!chunk?.length || chunk.length > attachment.length - filled) {
          throw dataLoss(`the server's attachment of ${attachment.length} bytes broke off after ${filled}`);
        }
        attachment.set(chunk, filled);
        filled += chunk.length;
      }
      yield new Response(message, attachment);
    }
  }

  /** Makes a call that has one response. A list of requests is sent in turn, as they are. */
  async call<Output extends DescMessage>(
    method: Method<Output>,
    request: object,
    signal?: AbortSignal,
  ): Promise<Response<MessageShape<Output>>> {
    let only;
    for await (const response of this.responses(method, request, signal)) only = response;
    if (!only) throw dataLoss("the server sent no response");
    return only;
  }

  async deleteSession(sessionId: string): Promise<void> {
    if (this.sessions.delete(sessionId) && !this.released.delete(sessionId))
      await this.#release(methods.deleteSession, { sessionId });
  }

  async deleteTape(sessionId: string, tapeId: string): Promise<void> {
    if (tapeId && this.sessions.has(sessionId))
      await this.#release(methods.deleteTape, { sessionId, tapeId });
  }

  async close(): Promise<void> {
    await Promise.all([...this.sessions].map((id) => this.deleteSession(id)));
    this.#closed = true;
    for (const call of this.#calls) call.cancel();
    this.#client.close();
  }

  async #release(method: Method<DescMessage>, request: object): Promise<void> {
    // The thing may be gone already, or its server may be. Neither should hide the error that led here.
    await this.call(method, request, AbortSignal.timeout(RELEASE_MILLISECONDS)).catch(() => undefined);
  }

  async *#messages<Output extends DescMessage>(
    { name, input, output }: Method<Output>,
    request: object,
    signal?: AbortSignal,
  ): AsyncGenerator<MessageShape<Output>, undefined> {
    signal?.throwIfAborted();
    if (this.#closed)
      throw new PullbackError(Code.FAILED_PRECONDITION, "the client is closed", { reason: "CLOSED" });
    const attachment = new Attachment();
    const [first, ...others] = Array.isArray(request)
      ? (request as [object, ...object[]])
      : [encode(input, request, "", attachment)];

    // On the wire every kind of call is a two-way stream.
    const call = this.#client.makeBidiStreamRequest(
      `/${PullbackService.typeName}/${name}`,
      (fields: object) => asBuffer(toBinary(input, create(input, { ...fields }))),
      (bytes) => bytes,
      this.#metadata,
    );
    const ended = new Promise<grpc.StatusObject>((resolve) => call.once("status", resolve));
    const cancel = () => {
      call.cancel();
    };
    signal?.addEventListener("abort", cancel);
    this.#calls.add(call);
    try {
      send(call, first, attachment);
      for (const other of others) call.write(other);
      call.end();
      for await (const bytes of received(call)) {
        signal?.throwIfAborted();
        yield fromBinary(output, bytes);
      }
      const status = await ended;
      if (status.code === Code.OK) return;
      signal?.throwIfAborted();
      throw fromCall(status, this.#address);
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#calls.delete(call);
      cancel();
    }
  }
}

/** The stream queues views of the chunks, and encodes each only when the one before has gone. */
function send(call: grpc.ClientWritableStream<object>, first: object, attachment: Attachment): void {
  call.write(attachment.size ? { ...first, attachment: { size: BigInt(attachment.size) } } : first);
  for (const chunk of attachment.chunks()) call.write({ attachment: { chunk } });
}

/** The messages of a call. It reads ahead, because grpc-js drops those that are unread when a call fails. */
async function* received(call: grpc.ClientReadableStream<Buffer>): AsyncGenerator<Buffer> {
  const relay = new EventEmitter();
  let waitingBytes = 0;
  call.on("error", () => undefined); // The status says the same.
  call.on("end", () => relay.emit("end"));
  call.on("data", (bytes: Buffer) => {
    relay.emit("data", bytes);
    waitingBytes += bytes.length;
    if (waitingBytes > READ_AHEAD_BYTES) call.pause();
  });
  for await (const [bytes] of on(relay, "data", { close: ["end"] }) as AsyncIterable<[Buffer]>) {
    waitingBytes -= bytes.length;
    if (waitingBytes <= READ_AHEAD_BYTES) call.resume();
    yield bytes;
  }
}

function attachmentOf(message: object | undefined): AttachmentMessage | undefined {
  return message && "attachment" in message
    ? (message.attachment as AttachmentMessage | undefined)
    : undefined;
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
