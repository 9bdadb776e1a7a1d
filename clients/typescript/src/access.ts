import { readFileSync } from "node:fs";

import * as grpc from "@grpc/grpc-js";

import { Code, invalid, PullbackError } from "./errors.js";

/** The paths of PEM files. */
export interface Tls {
  /** The authorities to trust, in place of Node's. */
  ca?: string;
  /** This client's certificate, for mutual TLS. */
  cert?: string;
  /** Its private key. */
  key?: string;
}

export function credentialsOf(tls: Tls | boolean = false): grpc.ChannelCredentials {
  if (!tls) return grpc.credentials.createInsecure();
  const files = tls === true ? {} : tls;
  const [ca, key, cert] = (["ca", "key", "cert"] as const).map((name) => read(name, files[name]));
  try {
    return grpc.credentials.createSsl(ca, key, cert);
  } catch (error) {
    throw invalid("tls", tls, `must have both a cert and its key, or neither (${String(error)})`);
  }
}

export function isOnThisMachine(address: string): boolean {
  return /^(unix:.*|(dns:\/\/\/)?(localhost|127(\.\d{1,3}){3}|\[::1\]):\d+)$/i.test(address);
}

export function refusePlaintextToken(
  address: string,
  credentials: grpc.ChannelCredentials,
  token = "",
): void {
  if (!token.trim() || credentials._isSecure() || isOnThisMachine(address)) return;
  throw new PullbackError(
    Code.INVALID_ARGUMENT,
    `the token would go to ${address} in clear text; give tls, or on a network that you trust allowPlaintextToken`,
    { reason: "INVALID_VALUE", field: "token" },
  );
}

export function metadataOf(token = ""): grpc.Metadata {
  const metadata = new grpc.Metadata();
  if (!/^[!-~]*$/.test(token.trim())) {
    // The message leaves the value out, since it may be a secret.
    throw new PullbackError(Code.INVALID_ARGUMENT, "token must be one word of printable ASCII", {
      reason: "INVALID_VALUE",
      field: "token",
    });
  }
  if (token.trim()) metadata.set("authorization", `Bearer ${token.trim()}`);
  return metadata;
}

function read(name: string, path: string | undefined): Buffer | null {
  if (!path) return null;
  try {
    const text = readFileSync(path);
    if (text.includes("-----BEGIN")) return text;
  } catch {
    // Reported below.
  }
  throw invalid(`tls.${name}`, path, "must be the path of a PEM file");
}
