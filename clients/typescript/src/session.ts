import { type Connection, methods } from "./connection.js";
import { required } from "./errors.js";
import { jacobian, type JacobianResult } from "./jacobian.js";
import { optimize, type OptimizeOptions, type Progress } from "./optimize.js";
import {
  type CallOptions,
  type JacobianOptions,
  nest,
  type RolloutOptions,
  type UpdateOptions,
} from "./options.js";
import type { Session as SessionInfo } from "./pullback/v1/service_pb.js";
import { FrameStream } from "./rollout.js";
import type { Run } from "./run.js";
import type { Tensors } from "./wire.js";

/** A scene that is resident on a server, until it or its client is closed. */
export class Session implements AsyncDisposable {
  /** Its name on the server. */
  readonly id: string;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection, id: string) {
    this.id = id;
    this.#connection = connection;
    connection.sessions.add(id);
    connection.released.delete(id);
  }

  /** Runs the scene and gathers its frames. If every member reaches the end, that becomes the current state. */
  rollout(options: RolloutOptions = {}): Promise<Run> {
    return this.stream(options).gather();
  }

  /** As `rollout`, but gives each frame as it is computed. */
  stream(options: RolloutOptions = {}): FrameStream {
    return new FrameStream(this.#connection, this.id, options);
  }

  /** As `Client.jacobian`, from the scene's start. The session is not changed. */
  jacobian(options: JacobianOptions): Promise<JacobianResult> {
    return jacobian(this.#connection, { sessionId: this.id }, options);
  }

  /** As `Client.optimize`, from the session's scene. With `resume` it goes on from the optimiser's state, if the session keeps one. */
  optimize(options: OptimizeOptions & { resume?: boolean }): Promise<Progress> {
    return optimize(this.#connection, { sessionId: this.id }, options);
  }

  /** Changes the scene for all later calls, and returns the new `info`. Tapes are not affected. */
  async update({ signal, ...options }: UpdateOptions): Promise<SessionInfo> {
    const request = { ...nest(options), sessionId: this.id };
    return required((await this.#connection.call(methods.updateSession, request, signal)).message, "session");
  }

  /** The session's settings, input shapes, clock, state version and tapes. */
  async info({ signal }: CallOptions = {}): Promise<SessionInfo> {
    return required(
      (await this.#connection.call(methods.getSession, { sessionId: this.id }, signal)).message,
      "session",
    );
  }

  /** Reads the named inputs, or all that `info` lists, with boxes and random draws worked out. */
  async inputs(names?: readonly string[], { signal }: CallOptions = {}): Promise<Tensors> {
    const inputs = names ?? Object.keys((await this.info({ signal })).inputs);
    const response = await this.#connection.call(methods.getSession, { sessionId: this.id, inputs }, signal);
    return response.tensors(response.message.inputs);
  }

  /** A snapshot for `Client.importSession`, with all but the tapes. */
  async export({ signal }: CallOptions = {}): Promise<Uint8Array> {
    const chunks = [];
    for await (const { message } of this.#connection.responses(
      methods.exportSession,
      { sessionId: this.id },
      signal,
    )) {
      chunks.push(message.chunk);
    }
    return Buffer.concat(chunks);
  }

  /** Leaves the session on the server whatever is closed, and gives its id for `Client.attach`. */
  release(): string {
    this.#connection.released.add(this.id);
    return this.id;
  }

  /** Frees the session and its tapes. */
  close(): Promise<void> {
    return this.#connection.deleteSession(this.id);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
