import { type Connection, methods } from "./connection.js";
import { Code, type Failures, PullbackError, readFailures } from "./errors.js";
import type { Inputs, JvpOptions, VjpOptions } from "./options.js";
import type { Report } from "./pullback/v1/report_pb.js";
import type { Tensor } from "./tensor.js";
import type { Tensors } from "./wire.js";

export interface VjpResult {
  /** Each in the shape that its input was given in. */
  gradients: Tensors;
  adjointNorms?: Tensor;
  failures: Failures;
}

export interface JvpResult {
  /** Shaped like the outputs. */
  tangents: Tensors;
  failures: Failures;
}

/** A finished rollout. Its tape, if it has one, serves any number of VJPs and JVPs, also at once. */
export class Run implements AsyncDisposable {
  /** [frame, ...], or [member, frame, ...] for a batch. */
  readonly outputs: Tensors;
  /** The step of each frame. */
  readonly steps: number[];
  /** The session's, after the rollout. */
  readonly stateVersion: number;
  readonly failures: Failures;
  readonly report: Report | undefined;
  readonly #connection: Connection;
  readonly #sessionId: string;
  #tapeId: string;

  /** @internal */
  constructor(
    connection: Connection,
    sessionId: string,
    tapeId: string,
    results: Pick<Run, "outputs" | "steps" | "stateVersion" | "failures" | "report">,
  ) {
    this.outputs = results.outputs;
    this.steps = results.steps;
    this.stateVersion = results.stateVersion;
    this.failures = results.failures;
    this.report = results.report;
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#tapeId = tapeId;
  }

  /** Pulls cotangents of the outputs back to gradients, with the inputs as they were in the rollout. */
  async vjp(cotangents: Inputs, { signal, allowFailures, ...options }: VjpOptions): Promise<VjpResult> {
    const response = await this.#connection.call(
      methods.vjp,
      { ...options, ...this.#tape(), cotangents },
      signal,
    );
    const { gradients, adjointNorms, memberStatuses } = response.message;
    return {
      failures: readFailures(memberStatuses, allowFailures),
      gradients: response.tensors(gradients),
      adjointNorms: adjointNorms && response.tensor(adjointNorms),
    };
  }

  /** Pushes tangents of the inputs, each in the shape that its input was given in, forward to the outputs. */
  async jvp(tangents: Inputs, { signal, allowFailures, ...options }: JvpOptions = {}): Promise<JvpResult> {
    const response = await this.#connection.call(
      methods.jvp,
      { ...options, ...this.#tape(), tangents },
      signal,
    );
    return {
      failures: readFailures(response.message.memberStatuses, allowFailures),
      tangents: response.tensors(response.message.tangents),
    };
  }

  /** Frees the tape. The outputs stay. */
  async close(): Promise<void> {
    const tapeId = this.#tapeId;
    this.#tapeId = "";
    await this.#connection.deleteTape(this.#sessionId, tapeId);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #tape(): object {
    if (this.#tapeId) return { sessionId: this.#sessionId, tapeId: this.#tapeId };
    const message = "the run has no tape: it was closed, or its rollout did not have keepTape";
    throw new PullbackError(Code.FAILED_PRECONDITION, message, { reason: "NO_TAPE" });
  }
}
