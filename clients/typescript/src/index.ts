/// <reference lib="esnext.disposable" preserve="true" />

export type { Tls } from "./access.js";
export { type Client, connect, type ConnectOptions, type Evaluation } from "./client.js";
export { Code, type Failures, PullbackError } from "./errors.js";
export type { JacobianResult } from "./jacobian.js";
export type { OptimizeOptions, Progress } from "./optimize.js";
export type {
  Body,
  Box,
  CallOptions,
  Changes,
  Draw,
  EvaluateOptions,
  Inputs,
  JacobianOptions,
  JvpOptions,
  Optimizer,
  Output,
  RolloutOptions,
  Scene,
  Selection,
  Term,
  UpdateOptions,
  Variable,
  VjpOptions,
} from "./options.js";
export type { Report } from "./pullback/v1/report_pb.js";
export type { Frame, FrameStream } from "./rollout.js";
export type { JvpResult, Run, VjpResult } from "./run.js";
export type { SceneFile } from "./scene-file.js";
export type { Session } from "./session.js";
export { type Nested, Tensor, type TensorData, type TensorLike } from "./tensor.js";
export type { Tensors } from "./wire.js";
