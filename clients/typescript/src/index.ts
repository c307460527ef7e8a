/**
 * Ask a model conversation that already exists, once, and get the reply to that very message.
 *
 *     const { text } = await new Client().ask("reviewer", "Is it safe?", { id: "review-42" });
 */

export { Client } from "./client.js";
export * from "./errors.js";
export type * from "./types.js";
