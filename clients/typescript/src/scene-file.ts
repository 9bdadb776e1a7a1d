// Has the server read a scene file, and turns its messages into the plain objects of options.ts.

import { readFile } from "node:fs/promises";
import { dirname, isAbsolute } from "node:path";

import { type DescField, type DescMessage, isFieldSet, type Message } from "@bufbuild/protobuf";
import { StructSchema } from "@bufbuild/protobuf/wkt";

import { type Connection, methods } from "./connection.js";
import { Code, PullbackError, required } from "./errors.js";
import type { OptimizeOptions } from "./optimize.js";
import type { EvaluateOptions, Optimizer, Scene, Selection } from "./options.js";
import { EvaluateRequestSchema, type ReadSceneResponse } from "./pullback/v1/service_pb.js";
import { OptimizerSchema } from "./pullback/v1/study_pb.js";
import { type Tensor as TensorMessage, TensorSchema } from "./pullback/v1/tensor_pb.js";
import { FileBytes, type Response } from "./wire.js";

const ENCODINGS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** What a scene file says, as the arguments of calls. */
export interface SceneFile {
  scene: Scene;
  evaluate: EvaluateOptions;
  /** Undefined unless the file has an objective and an optimiser. */
  optimize: OptimizeOptions | undefined;
  /** Puts the file and line of the field at fault before the message of an error from a call on this scene. */
  locate(error: unknown): unknown;
}

export async function readScene(
  connection: Connection,
  path: string,
  signal?: AbortSignal,
): Promise<SceneFile> {
  const text = await read(path, "");
  const request = { name: path, text: new FileBytes(text), files: {} as Record<string, FileBytes> };
  let response = await connection.call(methods.readScene, request, signal);
  const wanted = Object.entries(response.message.wantedFiles);
  const locate = (error: unknown) => located(error, path, response.message);
  for (const [name, field] of wanted) {
    try {
      // A server must not choose what leaves this machine.
      if (!mentions(text, name))
        throw badFile(field, `the server asked for "${name}", but the scene does not name it`);
      // `resolve` would drop a symbolic link that `..` follows.
      request.files[name] = new FileBytes(
        await read(isAbsolute(name) ? name : `${dirname(path)}/${name}`, field),
      );
    } catch (error) {
      throw locate(error);
    }
  }
  if (wanted.length > 0) response = await connection.call(methods.readScene, request, signal);

  const { message } = response;
  const { scene, selection, ...rest } = decode(
    EvaluateRequestSchema,
    required(message, "request"),
    response,
  ) as EvaluateOptions & { scene: Scene; selection: Selection };
  const { objective, truncate, batchMean } = rest;
  const optimizer = message.optimizer && (decode(OptimizerSchema, message.optimizer, response) as Optimizer);
  return {
    scene,
    evaluate: { ...selection, ...rest },
    optimize: objective && optimizer && { objective, optimizer, truncate, batchMean },
    locate,
  };
}

function mentions(text: Buffer, name: string): boolean {
  const decoded = new TextDecoder(ENCODINGS[text.toString("hex", 0, 2)]).decode(text);
  const unescaped = decoded.replace(
    /\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|["/])/g,
    (escape) => JSON.parse(`"${escape.replace("x", "u00")}"`) as string,
  );
  return decoded.includes(name) || unescaped.includes(name);
}

async function read(path: string, field: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    throw badFile(field, (error as Error).message);
  }
}

function badFile(field: string, cause: string): PullbackError {
  return new PullbackError(Code.INVALID_ARGUMENT, field ? `${field}: ${cause}` : cause, {
    reason: "BAD_FILE",
    field,
  });
}

function located(error: unknown, file: string, { places, shapeAdvice }: ReadSceneResponse): unknown {
  if (!(error instanceof PullbackError) || !error.field) return error;
  let path = error.reason === "UNKNOWN_NAME" ? `${error.field}.${error.value}` : error.field;
  while (path && !Object.hasOwn(places, path)) path = path.replace(/[.[]?[^.[]*$/, "");
  const advice = error.reason === "WRONG_SHAPE" ? (shapeAdvice[error.field] ?? "") : "";
  return new PullbackError(error.code, `${places[path] ?? file}: ${error.message}${advice}`, error);
}

/** The inverse of `encode`. */
function decode(schema: DescMessage, value: unknown, response: Response<unknown>): unknown {
  if (schema === StructSchema) return value;
  const tensor = value as TensorMessage;
  if (schema === TensorSchema && !tensor.normal && !tensor.uniform && !tensor.path)
    return response.tensor(tensor);
  const one = (field: DescField, item: unknown): unknown => {
    if (field.message) return decode(field.message, item, response);
    if (field.enum) return field.enum.value[item as number]?.localName.toLowerCase();
    return typeof item === "bigint" && field.name !== "seed" ? Number(item) : item;
  };
  const all = (field: DescField, items: unknown): unknown => {
    if (field.fieldKind === "list") return (items as unknown[]).map((item) => one(field, item));
    if (field.fieldKind !== "map") return one(field, items);
    return Object.fromEntries(Object.entries(items as object).map(([key, item]) => [key, one(field, item)]));
  };
  const given = schema.fields.filter((field) => isFieldSet(value as Message, field));
  return Object.fromEntries(
    given.map((field) => [field.localName, all(field, (value as Record<string, unknown>)[field.localName])]),
  );
}
