// What calls take. These follow the contract's messages, whose comments give the defaults and rules.

import type { JsonObject } from "@bufbuild/protobuf";

import type { TensorLike } from "./tensor.js";

type Seed = number | bigint;

/** Random numbers for the server to draw. A seed gives the same ones in every client. */
export type Draw = { shape: readonly number[] } & (
  | { normal: { mean?: number; std?: number; meanTensor?: TensorLike; stdTensor?: TensorLike; seed?: Seed } }
  | { uniform: { low?: number; high?: number; lowTensor?: TensorLike; highTensor?: TensorLike; seed?: Seed } }
  | {
      path: {
        low?: TensorLike;
        high?: TensorLike;
        start?: TensorLike;
        waypoints?: number;
        velocityDt?: number;
        seed?: Seed;
      };
    }
);

/** Tensors by name. One that is undefined counts as left out. */
export type Inputs = Readonly<Record<string, TensorLike | Draw | undefined>>;

/** Each name replaces the scene's setting or input of that name. */
export interface Changes {
  settings?: JsonObject;
  /** Shared by all members of a batch. Leading axes that are left out are repeated. */
  inputs?: Inputs;
  /** Inputs that differ between members, with the member as first axis. */
  batch?: Inputs;
}

/** Everything that defines a simulation. `Client.describe` lists the names that it may use. */
export interface Scene extends Changes {
  simulator: string;
  /** The user's own equations, for a simulator that takes them. */
  model?: JsonObject;
  /** In place of the input `x`. */
  boxes?: readonly Box[];
  /** Likewise, after any boxes. */
  bodies?: readonly Body[];
}

/** Where a call finds its scene. */
export type Source = { scene: Scene } | { sessionId: string };

/** A box cut into equal cells, with a particle at the centre of each. */
export interface Box {
  corner: readonly number[];
  size: readonly number[];
  spacing?: number;
  count?: readonly number[];
  inputs?: Inputs;
}

/** Just one shape, which is scaled, then rotated about the origin, and then moved. */
export interface Body {
  mesh?: { vertices: TensorLike; faces: TensorLike };
  points?: TensorLike | Draw;
  sphere?: { radius: number };
  box?: { size: readonly number[] };
  cylinder?: { radius: number; height: number };
  capsule?: { radius: number; height: number };
  /** One factor, or one for each axis. */
  scale?: readonly number[];
  rotation?: { axis?: readonly number[]; radians: number };
  position?: readonly number[];
  centered?: boolean;
  spacing?: number;
  /** Of the whole body. */
  volume?: number;
  /** Of the whole body. */
  mass?: number;
  inputs?: Inputs;
}

/** An output, or a part of it. */
export interface Output {
  name: string;
  elements?: readonly number[];
  mean?: boolean;
  label?: string;
}

/** What to report. By default, all outputs at the last step. */
export interface Selection {
  outputs?: readonly (string | Output)[];
  /** Steps, counted from the rollout's start. */
  frames?: readonly number[];
  /** In place of `frames`: steps 0, every, 2 every and so on, and the last. */
  every?: number;
}

/** One term of an objective. */
export interface Term {
  kind: "linear" | "squared_distance" | "expression" | "chamfer" | "grid_mass";
  output?: string;
  input?: string;
  elements?: readonly number[];
  mean?: boolean;
  frames?: readonly number[];
  every?: number;
  weight?: TensorLike;
  target?: TensorLike;
  expression?: string;
  targetInput?: string;
  targetColumn?: number;
  /** In place of `target`, for a shape loss: a cloud for each frame, each of any size. */
  targets?: readonly TensorLike[];
  /** The sides of a Chamfer distance. */
  direction?: "both" | "to_target" | "from_target";
  /** For `grid_mass`: the distance between the nodes. */
  cellSize?: number;
}

/** An input that an optimiser may change. */
export interface Variable {
  input: string;
  elements?: readonly number[];
  lower?: TensorLike;
  upper?: TensorLike;
  /** With `log`, steps are factors, and the value stays above 0. */
  scale?: "linear" | "log";
}

export interface Optimizer {
  method?: "adam" | "gradient_descent" | "lbfgs";
  variables: readonly (string | Variable)[];
  iterations?: number;
  learningRate?: number;
  clipNorm?: number;
  tolerance?: number;
  beta1?: number;
  beta2?: number;
  resample?: readonly string[];
}

export interface CallOptions {
  /** Cancels the call, on the server too. The call then throws the signal's reason. */
  signal?: AbortSignal;
}

export interface BatchOptions extends CallOptions {
  /** Reports failed members of a batch in `failures`, and does not throw. */
  allowFailures?: boolean;
}

export interface UpdateOptions extends Changes, CallOptions {
  /** Returns the current state to the scene's start, as a change to a state input does. */
  resetState?: boolean;
  /** Fails with ABORTED unless the session's state version is this. */
  expectedStateVersion?: number | bigint;
}

/** Its changes hold for this rollout alone. */
export interface RolloutOptions extends Changes, Selection, BatchOptions {
  /** Starts from the session's current state and clock, not from the scene's start. */
  resume?: boolean;
  /** Keeps what `vjp` and `jvp` need, until the run is closed. */
  keepTape?: boolean;
  /** Fails with ABORTED unless the session's state version is this. */
  expectedStateVersion?: number | bigint;
}

interface GradientOptions extends BatchOptions {
  /** Gives a shared input's gradient for each member of a batch, not their sum. */
  byMember?: boolean;
  /** Reports the adjoint's norm at each step. */
  adjointNorms?: boolean;
  /** Cuts the rollout into windows of this many steps, which no gradient crosses. */
  truncate?: number;
}

export interface VjpOptions extends GradientOptions {
  /** The inputs whose gradients to return. */
  wrt: readonly string[];
  /** The size of a further first axis of every cotangent and gradient. */
  directions?: number;
}

export interface JvpOptions extends BatchOptions {
  /** The size of a further first axis of every tangent. */
  directions?: number;
}

export interface JacobianOptions extends Changes, Selection, BatchOptions {
  /** The inputs to differentiate by. */
  wrt: readonly string[];
  /** By default, whichever takes fewer passes. */
  mode?: "forward" | "reverse";
}

export interface EvaluateOptions extends Selection, GradientOptions {
  /** Shaped like the outputs of the same keys. One that is left out is zero. */
  cotangents?: Inputs;
  /** In place of `cotangents`: the loss to report and differentiate. */
  objective?: readonly Term[];
  /** The objective takes the mean over the members of a batch, not their sum. */
  batchMean?: boolean;
  /** The inputs whose gradients to return. */
  wrt?: readonly string[];
}

/** Moves the flat keys of changes and of a selection to where the contract has them. */
export function nest(options: Changes & Selection): object {
  const { settings, inputs, batch, outputs, frames, every, ...rest } = options;
  const group = (fields: object) =>
    Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
  return {
    changes: group({ settings, inputs, batch }),
    selection: group({ outputs, frames, every }),
    ...rest,
  };
}
