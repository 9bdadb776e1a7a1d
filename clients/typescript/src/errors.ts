import { inspect } from "node:util";

import { fromBinary } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import { status as Code, type StatusObject } from "@grpc/grpc-js";

import { type Status, StatusDetailsSchema, StatusSchema } from "./pullback/v1/error_pb.js";

export { Code };

type Details = Partial<Pick<PullbackError, "reason" | "field" | "value" | "rule">>;

/** A failure, whether the server or this client found it. */
export class PullbackError extends Error {
  override readonly name = "PullbackError";
  readonly code: Code;
  /** A constant such as `UNKNOWN_NAME`; empty if gRPC itself ended the call. */
  readonly reason: string;
  /** The path of the field at fault, such as `inputs.mass[3]`; empty if there is none. */
  readonly field: string;
  /** The value that the field had. */
  readonly value: string;
  /** The rule that the value breaks. */
  readonly rule: string;

  constructor(code: Code, message: string, { reason = "", field = "", value = "", rule = "" }: Details = {}) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.field = field;
    this.value = value;
    this.rule = rule;
  }
}

/** The errors of a batch's failed members, by member. */
export type Failures = Map<number, PullbackError>;

export function invalid(
  field: string,
  given: unknown,
  rule: string,
  reason = "INVALID_VALUE",
): PullbackError {
  const value = inspect(given, { depth: 1, maxArrayLength: 4, maxStringLength: 40, breakLength: Infinity });
  return new PullbackError(Code.INVALID_ARGUMENT, `${field} is ${value}, but ${rule}`, {
    reason,
    field,
    value,
    rule,
  });
}

export function dataLoss(message: string): PullbackError {
  return new PullbackError(Code.DATA_LOSS, message);
}

/** A field that the server always sets. */
export function required<Message, Key extends keyof Message & string>(
  message: Message,
  key: Key,
): NonNullable<Message[Key]> {
  const value = message[key];
  if (value === undefined || value === null) throw dataLoss(`the server's response has no ${key}`);
  return value;
}

function fromStatus({ code, message, reason, violation }: Status, prefix = ""): PullbackError {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- The contract holds a gRPC code as int32.
  return new PullbackError(code, prefix + message, { reason, ...violation });
}

export function fromCall({ code, details, metadata }: StatusObject, address: string): PullbackError {
  const [trailer] = metadata.get("grpc-status-details-bin");
  for (const detail of trailer instanceof Buffer ? fromBinary(StatusDetailsSchema, trailer).details : []) {
    const status = anyUnpack(detail, StatusSchema);
    if (status) return fromStatus(status);
  }
  return new PullbackError(
    code,
    code === Code.UNAVAILABLE ? `cannot reach a server at ${address}: ${details}` : details || Code[code],
  );
}

/** Throws the first failed member's error, unless failures are allowed. */
export function readFailures(statuses: Status[], allowed = false): Failures {
  const failures: Failures = new Map();
  for (const [member, status] of statuses.entries()) {
    if (status.code === 0) continue;
    if (!allowed) throw fromStatus(status, `member ${member} failed (see allowFailures): `);
    failures.set(member, fromStatus(status));
  }
  return failures;
}
