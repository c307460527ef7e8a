// Gives the commands of a session, and of its subagents, the variables of its environment file.
// Relay writes this file each time it starts its private server.

import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";

/**
 * @typedef {{ data?: { parentID?: string } }} Session
 * @typedef {{ session: { get(request: { path: { id: string } }): Promise<Session> } }} Client
 */

/** @param {string} name */
const beside = (name) => new URL(name, import.meta.url);

/** @param {{ client: Client }} input */
export const RelayEnvFile = async ({ client }) => {
  writeFileSync(beside("plugin-loaded"), "");
  return {
    /**
     * @param {{ sessionID?: string }} input
     * @param {{ env: Record<string, string> }} output
     */
    "shell.env": async ({ sessionID }, output) => {
      let id = existsSync(beside("env-files")) ? sessionID : undefined;
      while (id && !existsSync(beside(`env-files/${id}`))) {
        id = (await client.session.get({ path: { id } })).data?.parentID;
      }
      if (!id) return;
      // If the file cannot be read, this throws, and the command does not run without it.
      const [program, ...args] = JSON.parse(readFileSync(beside(`env-files/${id}`), "utf8"));
      const { stdout } = await promisify(execFile)(program, args, { maxBuffer: 8 << 20 });
      Object.assign(output.env, JSON.parse(stdout));
    },
  };
};
