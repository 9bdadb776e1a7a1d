import { invalid } from "./errors.js";

/** The arrays that travel as they are. */
export type TensorData = Float64Array | Float32Array | Int32Array | BigInt64Array;

/** A number, or rectangular lists of numbers. */
export type Nested = number | readonly Nested[];

/** What calls take as a tensor. A typed array is a vector. */
export type TensorLike = Tensor | TensorData | Nested;

/** A row-major array. */
export class Tensor {
  readonly data: TensorData;
  readonly shape: readonly number[];

  /** Wraps a typed array with no copy. Plain numbers are copied to float64. */
  constructor(data: TensorData | readonly number[], shape: readonly number[] = [data.length]) {
    if (!isData(data) && !(Array.isArray(data) && data.every((element) => typeof element === "number"))) {
      throw invalid("data", data, `must be a flat list of numbers or ${TYPED_ARRAYS}`);
    }
    if (elementCount(shape) !== data.length) {
      throw invalid("shape", shape, `must have room for just ${data.length} numbers`, "WRONG_SHAPE");
    }
    this.data = isData(data) ? data : Float64Array.from(data);
    this.shape = [...shape];
  }

  static from(value: TensorLike): Tensor {
    return toTensor(value, "value");
  }

  static zeros(shape: readonly number[]): Tensor {
    return new Tensor(new Float64Array(elementCount(shape)), shape);
  }

  /** One element. */
  get(...index: number[]): number {
    return Number(this.data[this.#offset(index)]);
  }

  /** Changes one element. */
  set(index: readonly number[], value: number): void {
    this.data[this.#offset(index)] = this.data instanceof BigInt64Array ? BigInt(value) : value;
  }

  /** The elements as nested lists, or a scalar's number. */
  toList(): Nested {
    let next = 0;
    const nest = ([length, ...rest]: readonly number[]): Nested =>
      length === undefined ? Number(this.data[next++]) : Array.from({ length }, () => nest(rest));
    return nest(this.shape);
  }

  toJSON(): Nested {
    return this.toList();
  }

  #offset(index: readonly number[]): number {
    let offset = index.length === this.shape.length ? 0 : NaN;
    for (const [axis, size] of this.shape.entries()) {
      const place = index[axis] ?? NaN;
      offset = Number.isInteger(place) && place >= 0 && place < size ? offset * size + place : NaN;
    }
    if (Number.isNaN(offset)) {
      throw new RangeError(`there is no element [${index.join(", ")}] in shape [${this.shape.join(", ")}]`);
    }
    return offset;
  }
}

const TYPED_ARRAYS = "a Float64Array, Float32Array, Int32Array or BigInt64Array";

function isData(value: unknown): value is TensorData {
  return [Float64Array, Float32Array, Int32Array, BigInt64Array].some((type) => value instanceof type);
}

export function elementCount(shape: readonly number[]): number {
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw invalid("shape", shape, "must hold whole numbers that are at least 0");
  }
  return shape.reduce((count, size) => count * size, 1);
}

/** Errors name the value as `field`. */
export function toTensor(value: unknown, field: string): Tensor {
  if (value instanceof Tensor) return value;
  if (isData(value)) return new Tensor(value);
  if (typeof value !== "number" && !Array.isArray(value)) {
    throw invalid(field, value, `must be a number, lists of numbers, a Tensor, or ${TYPED_ARRAYS}`);
  }
  const shape: number[] = [];
  for (let first: unknown = value; Array.isArray(first); first = first[0]) shape.push(first.length);

  const data = new Float64Array(elementCount(shape));
  const index: number[] = [];
  const here = () => field + index.map((place) => `[${place}]`).join("");
  let next = 0;
  const read = (part: unknown): void => {
    const length = shape[index.length];
    if (length === undefined) {
      if (typeof part !== "number") throw invalid(here(), part, "must be a number");
      data[next++] = part;
      return;
    }
    if (!Array.isArray(part) || part.length !== length) {
      throw invalid(here(), part, `must be a list of ${length}, like the first`, "WRONG_SHAPE");
    }
    for (let place = 0; place < length; ++place) {
      index.push(place);
      read(part[place]);
      index.pop();
    }
  };
  read(value);
  return new Tensor(data, shape);
}
