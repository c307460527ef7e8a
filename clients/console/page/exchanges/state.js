// How an exchange's state is shown.

import { span } from "../dom.js";
import { words } from "../format.js";

/** @type {Record<string, string>} */
export const TONES = { completed: "good", failed: "bad", uncertain: "warn", cancelled: "plain" };

/** @param {string} state */
export function pill(state) {
  return span(`pill ${TONES[state] ?? "live"}`, words(state));
}
