// Turns the plain objects of options.ts into the contract's messages, led by the contract's own descriptors.

import { type DescEnum, type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { StructSchema } from "@bufbuild/protobuf/wkt";

import { invalid } from "./errors.js";
import { OutputSchema } from "./pullback/v1/scene_pb.js";
import { VariableSchema } from "./pullback/v1/study_pb.js";
import { TensorSchema } from "./pullback/v1/tensor_pb.js";
import { toTensor } from "./tensor.js";
import { type Attachment, FileBytes } from "./wire.js";

// What this client fills in itself. It reads only tensors that are bytes.
const RESERVED = new Set([
  "attachment",
  "attachmentOffset",
  "arrayIndex",
  "plainNumbers",
  "data",
  "values",
  "dtype",
]);

/** `path` names the value in errors, as the server would. */
export function encode(schema: DescMessage, value: unknown, path: string, attachment: Attachment): object {
  if (value instanceof FileBytes) return attachment.put(value);
  if (schema === TensorSchema && !isDraw(value)) return attachment.put(toTensor(value, path));
  if (schema === OutputSchema && typeof value === "string") return { name: value };
  if (schema === VariableSchema && typeof value === "string") return { input: value };
  if (schema === StructSchema) return mapValues(value, path, json);

  const known = schema.fields.filter((field) => !RESERVED.has(field.localName));
  return mapValues(value, path, (item, itemPath, key) => {
    const field = known.find(({ localName }) => localName === key);
    if (!field) {
      const rule = `must be one of ${known.map(({ localName }) => localName).join(", ")}`;
      throw invalid(itemPath, key, rule, "UNKNOWN_NAME");
    }
    const isTransparent = (key === "scene" || key === "changes") && isRecord(item);
    return encodeField(field, item, isTransparent ? "" : itemPath, attachment);
  });
}

function encodeField(field: DescField, value: unknown, path: string, attachment: Attachment): unknown {
  const one = (item: unknown, itemPath: string) => {
    if (field.message) return encode(field.message, item, itemPath, attachment);
    return field.enum ? enumNumber(field.enum, item, itemPath) : scalar(field.scalar, item, itemPath);
  };
  if (field.fieldKind === "map") return mapValues(value, path, one);
  if (field.fieldKind !== "list") return one(value, path);
  if (!Array.isArray(value)) throw invalid(path, value, "must be a list");
  return Array.from(value, (item, index) => one(item, `${path}[${index}]`));
}

function scalar(type: ScalarType, value: unknown, path: string): unknown {
  if (type === ScalarType.INT64 || type === ScalarType.UINT64) {
    const isSigned = type === ScalarType.INT64;
    if (typeof value === "bigint" || (typeof value === "number" && Number.isSafeInteger(value))) {
      const whole = BigInt(value);
      if (whole === (isSigned ? BigInt.asIntN(64, whole) : BigInt.asUintN(64, whole))) return whole;
    }
    throw invalid(
      path,
      value,
      isSigned ? "must be a whole number" : "must be a whole number that is at least 0",
    );
  }
  const kind = type === ScalarType.STRING ? "string" : type === ScalarType.BOOL ? "boolean" : "number";
  if (typeof value !== kind) throw invalid(path, value, `must be a ${kind}`);
  return value;
}

function enumNumber(schema: DescEnum, value: unknown, path: string): number {
  const choices = schema.values.filter(({ number }) => number !== 0);
  const names = choices.map(({ localName }) => localName.toLowerCase());
  const choice = choices[names.findIndex((name) => name === value)];
  if (!choice) throw invalid(path, value, `must be one of ${names.join(", ")}`, "UNKNOWN_NAME");
  return choice.number;
}

function json(value: unknown, path: string): unknown {
  if (value === null || ["number", "string", "boolean"].includes(typeof value)) return value;
  if (Array.isArray(value)) return Array.from(value, (item, index) => json(item, `${path}[${index}]`));
  if (!isRecord(value)) throw invalid(path, value, "must be a number, string, boolean, list or plain object");
  return mapValues(value, path, json);
}

/** A key whose value is undefined counts as left out. */
function mapValues(
  value: unknown,
  path: string,
  map: (item: unknown, path: string, key: string) => unknown,
): object {
  if (!isRecord(value)) throw invalid(path, value, "must be a plain object");
  const given = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(given.map(([key, item]) => [key, map(item, path ? `${path}.${key}` : key, key)]));
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

function isDraw(value: unknown): boolean {
  return isRecord(value) && ["normal", "uniform", "path"].some((key) => key in value);
}
