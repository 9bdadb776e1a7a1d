import { type Connection, methods } from "./connection.js";
import { Code, dataLoss, PullbackError, readFailures } from "./errors.js";
import { nest, type RolloutOptions } from "./options.js";
import type { RolloutHeader, RolloutSummary } from "./pullback/v1/service_pb.js";
import { Run } from "./run.js";
import type { Tensor } from "./tensor.js";
import { allocate, bytesOf, type Tensors } from "./wire.js";

/** The outputs at one step, with no frame axis. */
export interface Frame {
  /** Its place on the frame axis. */
  index: number;
  /** Counted from the rollout's start. */
  step: number;
  outputs: Tensors;
}

/** A rollout whose frames are read as they are computed. A `for await` loop runs it, and leaving the loop cancels it. */
export class FrameStream implements AsyncIterable<Frame> {
  readonly #connection: Connection;
  readonly #sessionId: string;
  readonly #options: RolloutOptions;
  #header: RolloutHeader | undefined;
  #run: Run | undefined;

  /** @internal */
  constructor(connection: Connection, sessionId: string, options: RolloutOptions) {
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#options = options;
  }

  /** The result of a loop that reached its end. Its outputs are only those that have no frame axis. */
  get run(): Run {
    if (this.#run) return this.#run;
    throw new PullbackError(Code.FAILED_PRECONDITION, "no loop has reached the end of the stream", {
      reason: "OUT_OF_ORDER",
    });
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Frame, void> {
    const { signal, allowFailures, ...options } = this.#options;
    const request = { ...nest(options), sessionId: this.#sessionId };
    const steps: number[] = [];
    let summary: RolloutSummary | undefined;
    let outputs: Tensors = {};
    this.#run = undefined;
    try {
      for await (const response of this.#connection.responses(methods.rollout, request, signal)) {
        this.#header = response.message.header ?? this.#header;
        if (response.message.summary) {
          summary = response.message.summary;
          outputs = response.tensors(summary.outputs);
        }
        for (const frame of response.message.frames) {
          signal?.throwIfAborted();
          steps.push(Number(frame.step));
          yield {
            index: Number(frame.index),
            step: Number(frame.step),
            outputs: response.tensors(frame.outputs),
          };
        }
      }
      if (!summary) throw dataLoss("the server's rollout has no summary");
      this.#run = new Run(this.#connection, this.#sessionId, summary.tapeId, {
        outputs,
        steps,
        stateVersion: Number(summary.stateVersion),
        failures: readFailures(summary.memberStatuses, allowFailures),
        report: summary.report,
      });
    } finally {
      // Nobody else can free the tape of a run that is not handed over.
      if (summary && !this.#run) await this.#connection.deleteTape(this.#sessionId, summary.tapeId);
    }
  }

  /** @internal Runs the rollout, and puts its frames into the run's outputs. */
  async gather(): Promise<Run> {
    const whole = new Map<string, Tensor>();
    for await (const frame of this) place(frame, this.#header, whole);
    Object.assign(this.run.outputs, Object.fromEntries(whole));
    return this.run;
  }
}

/** Copies a frame into the whole results, where the frame axis comes after the member axis. */
function place(
  { index, outputs }: Frame,
  header: RolloutHeader | undefined,
  whole: Map<string, Tensor>,
): void {
  const frames = Number(header?.frames);
  const members = Number(header?.members) || 1;
  for (const [name, part] of Object.entries(outputs)) {
    const layout = header?.outputs[name];
    const tensor = whole.get(name) ?? (layout && allocate(layout));
    if (!tensor || index >= frames || tensor.data.byteLength !== frames * part.data.byteLength) {
      throw dataLoss(`frame ${index} of ${name} does not fit the rollout's header`);
    }
    whole.set(name, tensor);
    const [from, to] = [bytesOf(part.data), bytesOf(tensor.data)];
    const row = from.length / members;
    for (let member = 0; member < members; ++member) {
      to.set(from.subarray(member * row, (member + 1) * row), (member * frames + index) * row);
    }
  }
}
