// Tensors as bytes: inline while a message is small, and otherwise in its attachment.

import { endianness } from "node:os";

import { dataLoss } from "./errors.js";
import { DType, type Tensor as TensorMessage } from "./pullback/v1/tensor_pb.js";
import { elementCount, Tensor, type TensorData } from "./tensor.js";

if (endianness() !== "LE") throw new Error("pullback needs a little-endian machine");

export const CHUNK_BYTES = 1 << 20;

/** Tensors by name. */
export type Tensors = Record<string, Tensor>;

const ARRAY_TYPES = {
  [DType.UNSPECIFIED]: Float64Array,
  [DType.FLOAT64]: Float64Array,
  [DType.FLOAT32]: Float32Array,
  [DType.INT32]: Int32Array,
  [DType.INT64]: BigInt64Array,
};

/** Bytes for the server to read, which are no tensor of numbers. */
export class FileBytes {
  constructor(readonly data: Uint8Array) {}
}

export function bytesOf(data: TensorData | Uint8Array): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function allocate(layout: { dtype: DType; shape: bigint[] }): Tensor {
  const shape = layout.shape.map(Number);
  if (layout.dtype === DType.UINT8) throw dataLoss("the server sent bytes in place of numbers");
  return new Tensor(new ARRAY_TYPES[layout.dtype](elementCount(shape)), shape);
}

function dtypeOf(data: TensorData | Uint8Array): DType {
  if (data instanceof Uint8Array) return DType.UINT8;
  if (data instanceof Float32Array) return DType.FLOAT32;
  if (data instanceof Int32Array) return DType.INT32;
  return data instanceof BigInt64Array ? DType.INT64 : DType.FLOAT64;
}

/** The bytes that are to follow a request. They are views of the caller's arrays. */
export class Attachment {
  size = 0;
  #inlineBytes = 0;
  readonly #parts: Uint8Array[] = [];

  /** The fields of a message that stands for `tensor`. */
  put(tensor: Tensor | FileBytes): Partial<TensorMessage> {
    const { data } = tensor;
    const shape = tensor instanceof Tensor ? tensor.shape : [data.length];
    const layout = { dtype: dtypeOf(data), shape: shape.map(BigInt) };
    if (this.#inlineBytes + data.byteLength <= CHUNK_BYTES) {
      this.#inlineBytes += data.byteLength;
      return { ...layout, data: bytesOf(data) };
    }
    const attachmentOffset = BigInt(this.size);
    this.#parts.push(bytesOf(data));
    this.size += data.byteLength;
    return { ...layout, attachmentOffset };
  }

  *chunks(): Generator<Uint8Array> {
    for (const part of this.#parts) {
      for (let start = 0; start < part.length; start += CHUNK_BYTES)
        yield part.subarray(start, start + CHUNK_BYTES);
    }
  }
}

/** A message that has come, and the bytes of its attachment. */
export class Response<Message> {
  constructor(
    readonly message: Message,
    private readonly attachment: Uint8Array,
  ) {}

  /** Copies a tensor out, since its bytes need not be aligned. */
  tensor(message: TensorMessage): Tensor {
    const tensor = allocate(message);
    const size = tensor.data.byteLength;
    const start = Number(message.attachmentOffset);
    const bytes =
      message.attachmentOffset === undefined ? message.data : this.attachment.subarray(start, start + size);
    if (bytes.length !== size)
      throw dataLoss(`the server's tensor does not fill its shape [${tensor.shape.join(", ")}]`);
    bytesOf(tensor.data).set(bytes);
    return tensor;
  }

  tensors(messages: Record<string, TensorMessage>): Tensors {
    return Object.fromEntries(
      Object.entries(messages).map(([name, message]) => [name, this.tensor(message)]),
    );
  }
}
