/** One gRPC call or stream, with its failure told as a `RelayError`. */

import { fileURLToPath } from "node:url";

import * as grpc from "@grpc/grpc-js";
import { loadSync, type MethodDefinition } from "@grpc/proto-loader";
import protobuf from "protobufjs";

import type { Endpoint } from "./endpoint.js";
import { Refused, type RelayError, Unreachable } from "./errors.js";
import type { RelayServiceDefinition } from "./generated/relay/v1/RelayService.js";
import { traceparent } from "./trace.js";

export type Method = keyof { [Name in keyof RelayServiceDefinition as string extends Name ? never : Name]: true };
export type Request<Name extends Method> = Parameters<RelayServiceDefinition[Name]["requestSerialize"]>[0];
export type Response<Name extends Method> = ReturnType<RelayServiceDefinition[Name]["responseDeserialize"]>;

const includeDirs = [fileURLToPath(new URL("../proto", import.meta.url))];
const API = loadSync("relay/v1/relay.proto", { includeDirs, longs: Number, enums: String, defaults: true });

/** As much of `google.rpc` as a reason needs. */
const ERRORS = protobuf.parse(`syntax = "proto3";
  message Status { repeated Detail details = 3; }
  message Detail { string type = 1; bytes value = 2; }
  message ErrorInfo { string reason = 1; map<string, string> metadata = 3; }`).root;

const OPTIONS: grpc.ChannelOptions = {
  "grpc.max_receive_message_length": 96 << 20,
  "grpc-node.max_session_memory": 256,
  // A proxy from the environment would be shown the token.
  "grpc.enable_http_proxy": 0,
  "grpc.keepalive_time_ms": 30_000,
  "grpc.initial_reconnect_backoff_ms": 200,
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.use_local_subchannel_pool": 1,
};

const BROKEN = ["UNAVAILABLE", "UNKNOWN", "CANCELLED", "INTERNAL", "DEADLINE_EXCEEDED"];

export class Transport {
  readonly #open = new Map<string, grpc.Client>();

  async call<Name extends Method>(
    to: Endpoint,
    name: Name,
    request: Request<Name>,
    deadlineMs: number,
    signal?: AbortSignal,
  ): Promise<Response<Name>> {
    const { path, body, decode, headers } = await prepare(to, name, request, signal);
    const deadline = Date.now() + deadlineMs;
    return new Promise((resolve, reject) => {
      const call = this.#channel(to).makeUnaryRequest(path, unchanged, decode, body, headers, { deadline }, end);
      const cancel = () => call.cancel();
      signal?.addEventListener("abort", cancel);
      function end(error: grpc.ServiceError | null, answer?: Response<Name>): void {
        signal?.removeEventListener("abort", cancel);
        if (error) reject(failure(to, error));
        else resolve(answer as Response<Name>);
      }
    });
  }

  async *stream<Name extends Method>(
    to: Endpoint,
    name: Name,
    request: Request<Name>,
    signal?: AbortSignal,
  ): AsyncGenerator<Response<Name>, never> {
    const { path, body, decode, headers } = await prepare(to, name, request, signal);
    const call = this.#channel(to).makeServerStreamRequest(path, unchanged, decode, body, headers);
    const cancel = () => call.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      yield* call as AsyncIterable<Response<Name>>;
    } catch (error) {
      throw failure(to, error as grpc.ServiceError);
    } finally {
      signal?.removeEventListener("abort", cancel);
      // Cancelling raises one more error, which would end the process if nobody listened.
      call.on("error", () => {}).cancel();
    }
    throw unreachable(to, "it ended the stream");
  }

  close(): void {
    for (const channel of this.#open.values()) channel.close();
    this.#open.clear();
  }

  #channel({ url, tls_ca, tls_server_name }: Endpoint): grpc.Client {
    const known = this.#open.get(url);
    if (known) return known;
    const { protocol, hostname, port } = new URL(url);
    const isSecure = protocol === "https:";
    const credentials = isSecure
      ? grpc.credentials.createSsl(tls_ca ? Buffer.from(tls_ca) : null)
      : grpc.credentials.createInsecure();
    const options = tls_server_name ? { ...OPTIONS, "grpc.ssl_target_name_override": tls_server_name } : OPTIONS;
    const channel = new grpc.Client(`${hostname}:${port || (isSecure ? 443 : 80)}`, credentials, options);
    this.#open.set(url, channel);
    return channel;
  }
}

/** The request is encoded here, where a fault in it is not taken for a broken connection. */
async function prepare<Name extends Method>(to: Endpoint, name: Name, request: Request<Name>, signal?: AbortSignal) {
  const method = (API["relay.v1.RelayService"] as Record<string, unknown>)[name];
  const { path, requestSerialize, responseDeserialize } = method as MethodDefinition<Request<Name>, Response<Name>>;
  const [headers, trace] = [new grpc.Metadata(), await traceparent()];
  headers.set("authorization", `Bearer ${to.token}`);
  if (trace) headers.set("traceparent", trace);
  signal?.throwIfAborted();
  return { path, body: requestSerialize(request), decode: responseDeserialize, headers };
}

function unchanged(body: Buffer): Buffer {
  return body;
}

function unreachable({ url }: Endpoint, cause: string): Unreachable {
  const remedy = "Once it is back, repeat the call with the same id: it never sends twice.";
  return new Unreachable("coordinator_unreachable", `the coordinator at ${url} does not answer: ${cause}`, remedy);
}

function failure(to: Endpoint, error: grpc.ServiceError): RelayError {
  const [info, code] = [errorInfo(error), grpc.status[error.code]];
  const detail = error.details || code;
  if (info ? info.reason === "SHUTTING_DOWN" : BROKEN.includes(code)) return unreachable(to, detail);
  if (info) return new Refused(info.reason.toLowerCase(), detail, info.metadata.remedy ?? "");
  return new Refused("unexpected_answer", detail, `Check that ${to.url} is a Relay coordinator of this version.`);
}

function errorInfo(error: grpc.ServiceError): { reason: string; metadata: Record<string, string> } | undefined {
  const decode = <T>(type: string, bytes: Uint8Array) => ERRORS.lookupType(type).decode(bytes) as T;
  const [status] = error.metadata.get("grpc-status-details-bin");
  if (!Buffer.isBuffer(status)) return undefined;
  const { details } = decode<{ details: { type: string; value: Uint8Array }[] }>("Status", status);
  const found = details.find(({ type }) => type.endsWith("/google.rpc.ErrorInfo"));
  return found && decode("ErrorInfo", found.value);
}
