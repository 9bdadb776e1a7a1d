import { type Connection, methods } from "./connection.js";
import { dataLoss } from "./errors.js";
import type { CallOptions, Optimizer, Source, Term } from "./options.js";
import type { Report } from "./pullback/v1/report_pb.js";
import type { Tensors } from "./wire.js";

export interface OptimizeOptions extends CallOptions {
  objective: readonly Term[];
  optimizer: Optimizer;
  /** Cuts the rollout into windows of this many steps, which no gradient crosses. */
  truncate?: number;
  /** The objective takes the mean over the members of a batch, not their sum. */
  batchMean?: boolean;
  /** Sees each iteration, and is awaited. What it throws cancels the call. */
  onProgress?: (progress: Progress) => unknown;
}

/** Where an optimisation stands. Iteration 0 is the starting point. */
export interface Progress {
  iteration: number;
  loss: number;
  gradientNorm: number;
  report: Report | undefined;
  bestIteration: number;
  bestLoss: number;
  /** The variables at `bestIteration`, ready for an update or a rollout. */
  best: { inputs: Tensors; batch: Tensors };
  /** At the end: `iterations`, `converged` or `no_descent`. */
  stopReason: string;
}

export async function optimize(
  connection: Connection,
  source: Source,
  { signal, onProgress, ...options }: OptimizeOptions,
): Promise<Progress> {
  let last: Progress | undefined;
  for await (const response of connection.responses(methods.optimize, { ...options, ...source }, signal)) {
    const { progress } = response.message;
    if (!progress) continue;
    const sent = {
      inputs: response.tensors(progress.bestInputs),
      batch: response.tensors(progress.bestBatch),
    };
    const isBest = Object.keys(sent.inputs).length + Object.keys(sent.batch).length > 0;
    last = {
      iteration: Number(progress.iteration),
      loss: progress.loss,
      gradientNorm: progress.gradientNorm,
      report: progress.report,
      bestIteration: Number(progress.bestIteration),
      bestLoss: progress.bestLoss,
      best: last && !isBest ? last.best : sent,
      stopReason: progress.stopReason,
    };
    await onProgress?.(last);
  }
  if (!last) throw dataLoss("the server sent no progress");
  return last;
}
