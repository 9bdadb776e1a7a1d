import type { ChannelCredentials, ChannelOptions } from "@grpc/grpc-js";

import { credentialsOf, metadataOf, refusePlaintextToken, type Tls } from "./access.js";
import { Connection, methods } from "./connection.js";
import { readFailures, required } from "./errors.js";
import { jacobian, type JacobianResult } from "./jacobian.js";
import { optimize, type OptimizeOptions, type Progress } from "./optimize.js";
import {
  type CallOptions,
  type EvaluateOptions,
  type JacobianOptions,
  nest,
  type Scene,
  type Selection,
} from "./options.js";
import type { Report } from "./pullback/v1/report_pb.js";
import type { Simulator } from "./pullback/v1/schema_pb.js";
import type {
  EstimateResponse,
  GetServerInfoResponse,
  Session as SessionInfo,
} from "./pullback/v1/service_pb.js";
import type { VjpResult } from "./run.js";
import { readScene, type SceneFile } from "./scene-file.js";
import { Session } from "./session.js";
import { CHUNK_BYTES, type Tensors } from "./wire.js";

export interface ConnectOptions extends CallOptions {
  /** A bearer token. */
  token?: string;
  /** Where its calls run. By default a server with a GPU keeps small scenes on its CPU. */
  device?: "auto" | "cpu" | "cuda";
  /** Lets the token go beyond this machine with no TLS, which is otherwise an error. */
  allowPlaintextToken?: boolean;
  /** Plain text by default. `true` trusts Node's authorities. */
  tls?: Tls | boolean;
  /** Stands in place of `tls`. */
  credentials?: ChannelCredentials;
  channelOptions?: ChannelOptions;
}

export interface Evaluation extends VjpResult {
  /** [frame, ...], or [member, frame, ...] for a batch. */
  outputs: Tensors;
  /** The objective's value, if there is one. */
  loss: number | undefined;
  report: Report | undefined;
}

/** Fails unless a Pullback server answers at `address`. */
export async function connect(
  address: string,
  {
    signal,
    token,
    device,
    allowPlaintextToken,
    tls,
    credentials = credentialsOf(tls),
    channelOptions,
  }: ConnectOptions = {},
): Promise<Client> {
  if (!allowPlaintextToken) refusePlaintextToken(address, credentials, token);
  const metadata = metadataOf(token);
  if (device) metadata.set("x-device", device);
  const client = new Client(new Connection(address, credentials, metadata, channelOptions));
  try {
    await client.info({ signal });
  } catch (error) {
    await client.close();
    throw error;
  }
  return client;
}

/** What `connect` gives. Any number of its calls may be under way at once. */
export class Client implements AsyncDisposable {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Has the server read a JSON or YAML scene file, with the files that it names. */
  readScene(path: string, { signal }: CallOptions = {}): Promise<SceneFile> {
    return readScene(this.#connection, path, signal);
  }

  /** Makes a scene resident on the server. */
  async session(scene: Scene, { signal }: CallOptions = {}): Promise<Session> {
    const { message } = await this.#connection.call(methods.createSession, { scene }, signal);
    return new Session(this.#connection, required(message, "session").id);
  }

  /** Makes a new session from what `Session.export` gave. */
  async importSession(snapshot: Uint8Array, { signal }: CallOptions = {}): Promise<Session> {
    const requests = Array.from({ length: Math.ceil(snapshot.length / CHUNK_BYTES) || 1 }, (_, index) => ({
      chunk: snapshot.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
    }));
    const { message } = await this.#connection.call(methods.importSession, requests, signal);
    return new Session(this.#connection, required(message, "session").id);
  }

  /** Takes up a session that is on the server. As any other, it is freed unless it is released. */
  async attach(sessionId: string, { signal }: CallOptions = {}): Promise<Session> {
    await this.#connection.call(methods.getSession, { sessionId }, signal);
    return new Session(this.#connection, sessionId);
  }

  /** Runs a scene and its VJP in one stateless call. */
  async evaluate(
    scene: Scene,
    { signal, allowFailures, ...options }: EvaluateOptions = {},
  ): Promise<Evaluation> {
    const response = await this.#connection.call(methods.evaluate, { ...nest(options), scene }, signal);
    const { outputs, gradients, loss, adjointNorms, memberStatuses, report } = response.message;
    return {
      failures: readFailures(memberStatuses, allowFailures),
      outputs: response.tensors(outputs),
      gradients: response.tensors(gradients),
      loss,
      adjointNorms: adjointNorms && response.tensor(adjointNorms),
      report,
    };
  }

  /** The derivative of every number in a scene's results by every number in some inputs. */
  jacobian(scene: Scene, options: JacobianOptions): Promise<JacobianResult> {
    return jacobian(this.#connection, { scene }, options);
  }

  /** Minimises an objective on the server, and returns the last iteration's progress. */
  optimize(scene: Scene, options: OptimizeOptions): Promise<Progress> {
    return optimize(this.#connection, { scene }, options);
  }

  /** Checks a scene and gives its shapes and memory, without running it. */
  async estimate(
    scene: Scene,
    { signal, ...options }: Selection & CallOptions = {},
  ): Promise<EstimateResponse> {
    return (await this.#connection.call(methods.estimate, { ...nest(options), scene }, signal)).message;
  }

  /** The server's version, devices and limits. */
  async info({ signal }: CallOptions = {}): Promise<GetServerInfoResponse> {
    return (await this.#connection.call(methods.getServerInfo, {}, signal)).message;
  }

  /** Every simulator's schema. */
  async simulators({ signal }: CallOptions = {}): Promise<Simulator[]> {
    return (await this.#connection.call(methods.listSimulators, {}, signal)).message.simulators;
  }

  /** One simulator's schema. A `model`, such as a program's `{ source }`, is checked and adds its own names. */
  async describe(
    name: string,
    { model, signal }: CallOptions & Pick<Scene, "model"> = {},
  ): Promise<Simulator> {
    return required(
      (await this.#connection.call(methods.describeSimulator, { name, model }, signal)).message,
      "simulator",
    );
  }

  /** This user's sessions, including those of other clients. */
  async sessions({ signal }: CallOptions = {}): Promise<SessionInfo[]> {
    return (await this.#connection.call(methods.listSessions, {}, signal)).message.sessions;
  }

  /** Frees the client's sessions and ends its calls. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
