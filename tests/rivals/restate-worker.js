// An exchange on Restate: three recorded steps that do nothing. Each conversation is a virtual
// object, so Restate keeps its exchanges in order.
import http2 from "node:http2";

import * as restate from "@restatedev/restate-sdk";

const REPLY = "r".repeat(2048);

async function exchange(context) {
  await context.run("observe", () => "boundary");
  await context.run("submit", () => "acknowledged");
  return context.run("observe", () => REPLY);
}

const services = [restate.object({ name: "conversation", handlers: { exchange } })];
http2.createServer(restate.createEndpointHandler({ services })).listen(9080, "127.0.0.1");
