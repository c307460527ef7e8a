// Makes the call that each line of stdin describes, and prints a line of JSON for each result.

import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

import * as sdk from "../../../clients/typescript/dist/index.js";

const api = createRequire(new URL("../../../clients/typescript/", import.meta.url))("@opentelemetry/api");
const storage = new AsyncLocalStorage();
api.context.setGlobalContextManager({ active: () => storage.getStore() ?? api.ROOT_CONTEXT });

const client = new sdk.Client(JSON.parse(process.argv[2]));
const snake = (json) => json.replace(/"\w+":/g, (key) => key.replace(/[A-Z]/g, (it) => `_${it.toLowerCase()}`));
const show = (result) => console.log(snake(JSON.stringify(result)));
let context;

async function perform(method, args, { save, ...options }) {
  if (method === "trace") {
    context = api.trace.setSpanContext(api.ROOT_CONTEXT, { traceId: args[0], spanId: "1".repeat(16), traceFlags: 1 });
  } else if (method === "tail") {
    for await (const live of client.tail(...args)) show({ live: live.text });
  } else {
    const result = await client[method](...args, options);
    return save ? result.save(save) : result;
  }
}

for await (const line of createInterface(process.stdin)) {
  try {
    show({ ok: (await storage.run(context, perform, ...JSON.parse(line))) ?? null });
  } catch (error) {
    const kinds = Object.keys(sdk).filter((name) => error instanceof sdk[name]);
    const { reason, message } = error;
    show(kinds.length ? { error: kinds.sort(), reason, message } : { misuse: message });
  }
}
