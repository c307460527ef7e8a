// Asks a bound conversation and prints the reply: node dist/ask.js BINDING ID TEXT
//
// Running it again with the same ID never sends again, so it suits a step that gets retried.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

import type { ProtoGrpcType } from "./generated/relay.js";
import type { Exchange__Output as Exchange } from "./generated/relay/v1/Exchange.js";
import type { RelayServiceClient } from "./generated/relay/v1/RelayService.js";

const { RELAY_URL, RELAY_TOKEN, RELAY_TLS_CA, TRACEPARENT } = process.env;
const UNDER_WAY: Exchange["state"][] = [
  "EXCHANGE_STATE_QUEUED",
  "EXCHANGE_STATE_SENDING",
  "EXCHANGE_STATE_AWAITING",
];

function connect(url: URL): RelayServiceClient {
  const includeDirs = [fileURLToPath(new URL("../../../../proto", import.meta.url))];
  const options = { includeDirs, longs: String, enums: String, defaults: true };
  const definition = loadSync("relay/v1/relay.proto", options);
  const { relay } = grpc.loadPackageDefinition(definition) as unknown as ProtoGrpcType;
  const credentials =
    url.protocol === "https:"
      ? grpc.credentials.createSsl(RELAY_TLS_CA ? readFileSync(RELAY_TLS_CA) : null)
      : grpc.credentials.createInsecure();
  // A reply may be 32 MiB; gRPC's own limit is 4.
  const limits = { "grpc.max_receive_message_length": 96 << 20 };
  return new relay.v1.RelayService(url.host, credentials, limits);
}

type Done = grpc.requestCallback<{ exchange: Exchange | null }>;

/** Makes one call with the token and a deadline. WaitExchange answers within a minute. */
function call(rpc: (headers: grpc.Metadata, options: grpc.CallOptions, done: Done) => void) {
  const headers = new grpc.Metadata();
  headers.set("authorization", `Bearer ${RELAY_TOKEN}`);
  if (TRACEPARENT) headers.set("traceparent", TRACEPARENT);
  return new Promise<Exchange>((resolve, reject) => {
    rpc(headers, { deadline: Date.now() + 90_000 }, (error, answer) =>
      answer?.exchange ? resolve(answer.exchange) : reject(error),
    );
  });
}

/** Returns the exchange once it is final or uncertain. */
async function ask(relay: RelayServiceClient, binding: string, exchangeId: string, text: string) {
  const request = Buffer.from(text);
  let exchange = await call((...rest) =>
    relay.startExchange({ binding, exchangeId, request }, ...rest),
  );
  while (UNDER_WAY.includes(exchange.state)) {
    exchange = await call((...rest) => relay.waitExchange({ exchangeId }, ...rest));
  }
  return exchange;
}

try {
  const [binding, id, text] = process.argv.slice(2);
  if (!binding || !id || !text || !RELAY_URL || !RELAY_TOKEN) {
    throw new Error("usage: RELAY_URL=... RELAY_TOKEN=... node dist/ask.js BINDING ID TEXT");
  }
  const exchange = await ask(connect(new URL(RELAY_URL)), binding, id, text);
  if (exchange.state !== "EXCHANGE_STATE_COMPLETED") {
    throw new Error(`${exchange.reason}: ${exchange.detail} ${exchange.remedy}`);
  }
  if (exchange.pruned) throw new Error("pruned: the reply has since been deleted");
  console.log(exchange.remoteAssistantText);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
