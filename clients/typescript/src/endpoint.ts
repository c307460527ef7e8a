/** Where the coordinator is. Unless the caller says, the `relay` program is asked. */

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

import { Unreachable } from "./errors.js";
import type { ClientOptions } from "./types.js";

/** As `relay` prints it. */
export interface Endpoint {
  url: string;
  token: string;
  /** As PEM. */
  tls_ca?: string | null;
  tls_server_name?: string | null;
  /** For the local stack. */
  pid?: number | null;
}

export function named({ url, token, tlsCa, tlsServerName }: ClientOptions): Endpoint | undefined {
  if (url === undefined) {
    if (token || tlsCa || tlsServerName) throw new TypeError("a token and TLS settings go with a url");
    return undefined;
  }
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw new TypeError(`the url is "${url}", not http://HOST:PORT or https://HOST:PORT`);
  }
  const secret = token?.trim() ?? "";
  if (!/^[!-~]+$/.test(secret)) throw new TypeError("a url needs a token, which `relay token create` makes");
  return { url, token: secret, tls_ca: tlsCa && readFileSync(tlsCa, "utf8"), tls_server_name: tlsServerName };
}

/** A local stack may come back on another port, and its old one must not get the token. */
export function hasEnded({ pid }: Endpoint): boolean {
  try {
    if (pid) process.kill(pid, 0);
    return false;
  } catch {
    return true;
  }
}

export async function find(mayStart: boolean): Promise<Endpoint> {
  const words = ["print-endpoint", "--json", ...(mayStart ? ["--start"] : [])];
  const [failure, output] = await new Promise<[Error | null, string]>((resolve) => {
    execFile(program(), words, (error, stdout) => resolve([error, stdout]));
  });
  if (!failure) return JSON.parse(output) as Endpoint;
  if (!output.startsWith("{")) {
    const remedy = `Install the package ${PLATFORM_PACKAGE}, or give the client a url and a token.`;
    throw new Unreachable("start_failed", `cannot run \`relay\`: ${failure.message.trim()}`, remedy);
  }
  const { reason, detail, remedy } = JSON.parse(output) as Record<"reason" | "detail" | "remedy", string>;
  throw new Unreachable(reason, detail, remedy);
}

const PLATFORM_PACKAGE = `model-relay-${process.platform}-${process.arch}`;

/** The package's own comes first, since `node_modules/.bin` need not be on the PATH. */
function program(): string {
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/relay`);
  } catch {
    return "relay";
  }
}
