// The official MCP client, driven one JSON line at a time.
//
//   node agent.js PACKAGES handshake|discover COMMAND [ARGUMENT...]
//
// The first line out describes the session. Each line in is a tool call, and is answered by one
// line. The client itself checks every result against the tool's output schema.

import { createRequire } from "node:module";
import process from "node:process";
import { createInterface } from "node:readline";

const [packages, generation, command = "", ...args] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
/** @type {typeof import("@modelcontextprotocol/client")} */
const { Client } = require(`${packages}/@modelcontextprotocol/client/dist/index.cjs`);
/** @type {typeof import("@modelcontextprotocol/client/stdio")} */
const { StdioClientTransport } = require(`${packages}/@modelcontextprotocol/client/dist/stdio.cjs`);

/** @param {object} line */
const say = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);

const client = new Client(
  { name: "relay-tests", version: "0" },
  generation === "discover" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {},
);
const env = /** @type {Record<string, string>} */ (process.env);
await client.connect(new StdioClientTransport({ command, args, env }));
say({ version: client.getNegotiatedProtocolVersion(), ...(await client.listTools()) });

for await (const line of createInterface({ input: process.stdin })) {
  const { timeout, ...call } = JSON.parse(line);
  /** @type {(string | undefined)[]} */
  const progress = [];
  try {
    const result = await client.callTool(call, {
      timeout,
      onprogress: ({ message }) => progress.push(message),
    });
    say({ ...result, progress });
  } catch (error) {
    say({ thrown: String(error), progress });
  }
}
await client.close();
