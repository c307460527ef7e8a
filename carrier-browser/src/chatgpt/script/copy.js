// A message's source, by way of its Copy button. `clipboard.js` is the other half.

import { readThread, whereabouts } from "./thread.js";

/** @import { Place } from "./types.d.ts" */

const COPY_WITHIN_MS = 1_500;

/**
 * @param {Place & { id: string }} call
 * @returns {Promise<string | null>}
 */
export async function copyMessage({ id, ...place }) {
  const thread = readThread();
  const button = thread.exchanges.flatMap(({ parts }) => parts).find((part) => part.id === id)?.copy;
  if (whereabouts(place, thread) !== "here" || !(button instanceof HTMLElement)) return null;
  // The event is cancelled once the clipboard is covered. A click without that would overwrite it.
  if (document.dispatchEvent(new Event("relay-cover-clipboard", { cancelable: true }))) return null;

  const listening = new AbortController();
  const copied = new Promise((resolve) => {
    const take = (/** @type {Event} */ event) => resolve(/** @type {CustomEvent} */ (event).detail);
    document.addEventListener("relay-copied", take, { signal: listening.signal });
    setTimeout(resolve, COPY_WITHIN_MS);
  });
  button.click();
  const text = await copied;
  listening.abort();
  return typeof text === "string" ? text : null;
}
