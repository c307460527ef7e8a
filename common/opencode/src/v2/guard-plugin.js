// Ends Relay's private server of OpenCode 2 as soon as the person's shared service registers. The
// service is about to take up every unfinished turn, which would otherwise run in both.
// Relay writes this file each time it starts its private server.

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, watch } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";

/** @typedef {{ hook(name: string, run: () => void): Promise<unknown> }} Hooks */

/** @param {string | URL} file */
const read = (file) => JSON.parse(readFileSync(file, "utf8"));

const start = read(new URL("start.json", import.meta.url));
const state = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "opencode");

function hasService() {
  try {
    return read(join(state, "service.json")).id !== start.dead;
  } catch {
    return false;
  }
}

function giveWay() {
  if (!hasService()) return;
  // Each command is a child that leads a process group of its own, and would outlive the server.
  const children = spawnSync("pgrep", ["-P", String(process.pid)], { encoding: "utf8" }).stdout;
  for (const child of children?.match(/\d+/g) ?? []) {
    try {
      process.kill(-Number(child), "SIGTERM");
    } catch {
      // It has just ended, or is a helper in the server's own group.
    }
  }
  // An orderly stop takes a second, in which both servers would write to the session. Relay starts
  // the server in a process group of its own, so this reaches only it and its helpers.
  process.kill(0, "SIGKILL");
}

export default {
  id: "relay.guard",
  /** @param {{ session: Hooks, tool: Hooks }} opencode */
  async setup({ session, tool }) {
    // An `opencode` that one of the model's commands starts inherits the configuration.
    if (!process.argv.includes(String(start.port))) return undefined;
    giveWay();
    mkdirSync(state, { recursive: true });
    const watcher = watch(state, giveWay);
    // However late the notification, nothing is begun once the service has registered.
    await session.hook("model.request", giveWay);
    await tool.hook("execute.before", giveWay);
    return () => watcher.close();
  },
};
