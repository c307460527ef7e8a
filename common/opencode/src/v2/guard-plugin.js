// Ends Relay's private server of OpenCode 2 as soon as the person's shared service registers. The
// service is about to take up every unfinished turn, which would otherwise run in both.
// Relay writes this file each time it starts its private server.

import { mkdirSync, readFileSync, watch } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";

/**
 * @typedef {{ hook(name: string, run: () => void): Promise<unknown> }} Hooks
 * @typedef {{ data: { id?: string, info?: { id: string, pid?: number } } }} ShellEvent
 * @typedef {{ subscribe(filter: { types: string[] }): AsyncIterable<ShellEvent> }} Events
 */

/** @param {string | URL} file */
const read = (file) => JSON.parse(readFileSync(file, "utf8"));

const start = read(new URL("start.json", import.meta.url));
const state = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "opencode");

/**
 * The process group of each command that is running, in any folder. OpenCode may load this module
 * once for each.
 * @type {Map<string, number>}
 */
const commands = (/** @type {any} */ (globalThis).relayCommands ??= new Map());

function hasService() {
  try {
    return read(join(state, "service.json")).id !== start.dead;
  } catch {
    return false;
  }
}

function giveWay() {
  if (!hasService()) return;
  for (const group of commands.values()) {
    try {
      process.kill(-group, "SIGTERM");
    } catch {
      // It has just ended.
    }
  }
  // An orderly stop takes a second, in which both servers would write to the session. Relay starts
  // the server in a process group of its own, so this reaches only it and its helpers.
  process.kill(0, "SIGKILL");
}

/** @param {Events} events */
async function followCommands(events) {
  for await (const { data } of events.subscribe({ types: ["shell.created", "shell.exited", "shell.deleted"] })) {
    if (data.info?.pid) commands.set(data.info.id, data.info.pid);
    else if (data.id) commands.delete(data.id);
  }
}

export default {
  id: "relay.guard",
  /** @param {{ session: Hooks, tool: Hooks, event: Events }} opencode */
  async setup({ session, tool, event }) {
    // An `opencode` that one of the model's commands starts inherits the configuration.
    if (!process.argv.includes(String(start.port))) return undefined;
    giveWay();
    mkdirSync(state, { recursive: true });
    const watcher = watch(state, giveWay);
    followCommands(event).catch(() => undefined);
    // However late the notification, nothing is begun once the service has registered.
    await session.hook("model.request", giveWay);
    await tool.hook("execute.before", giveWay);
    return () => watcher.close();
  },
};
