import { type Connection, methods } from "./connection.js";
import { type Failures, readFailures } from "./errors.js";
import { type JacobianOptions, nest, type Source } from "./options.js";
import type { Report } from "./pullback/v1/report_pb.js";
import type { Tensors } from "./wire.js";

export interface JacobianResult {
  outputs: Tensors;
  /** By output and then by input: the output's axes and then the input's. A batch's member axis comes once, first. */
  jacobians: Record<string, Tensors>;
  failures: Failures;
  report: Report | undefined;
}

export async function jacobian(
  connection: Connection,
  source: Source,
  { signal, allowFailures, ...options }: JacobianOptions,
): Promise<JacobianResult> {
  const response = await connection.call(methods.jacobian, { ...nest(options), ...source }, signal);
  const { outputs, jacobians, memberStatuses, report } = response.message;
  return {
    failures: readFailures(memberStatuses, allowFailures),
    outputs: response.tensors(outputs),
    jacobians: Object.fromEntries(
      Object.entries(jacobians).map(([name, { byInput }]) => [name, response.tensors(byInput)]),
    ),
    report,
  };
}
