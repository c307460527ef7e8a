// What happens in a tab while an exchange holds it. The carrier may die and come back meanwhile, so
// the listeners stay until the exchange is released, and what they hear is remembered here.

import { isStop, isUnknownInSlot } from "./composer.js";
import { beginCall, selectors, within } from "./dom.js";
import { readThread } from "./thread.js";

/** @import { Exchange } from "./types.d.ts" */

/**
 * @typedef {object} Hold
 * @property {AbortController} listening
 * @property {Set<string>} seenRunning the exchanges that were still running under this hold
 * @property {Set<string> | null} beforeSend the ids of the messages that were there when we first sent
 */

/** @type {Hold | null} */
let hold = null;

/** The browser runs none of a frozen page's tasks, so what the page shows is stale. */
export let frozen = false;

/**
 * The exchanges whose Stop a person pressed: the lasting id of the answer if there was one, and
 * whether the reply has since been seen to end. An upgraded Relay brings a new page script, which
 * finds the old one's entries under this name.
 * @type {Map<string, { answer: string | undefined, ended: boolean }>}
 */
const stopped = (/** @type {any} */ (globalThis).relay_stops_1 ??= new Map());

export function beginHold() {
  if (hold) return;
  hold = { listening: new AbortController(), seenRunning: new Set(), beforeSend: null };
  const options = { capture: true, signal: hold.listening.signal };
  addEventListener("click", noteStop, options);
  addEventListener("freeze", () => (frozen = true), options);
  addEventListener("resume", () => (frozen = false), options);
}

export function endHold() {
  hold?.listening.abort();
  hold = null;
  frozen = false;
}

/**
 * The turn that a send begins is watched from its start, even if it is over when it is first read.
 * @param {Set<string>} earlier the ids of the messages before it
 */
export function noteSend(earlier) {
  if (hold) hold.beforeSend ??= earlier;
}

/** @param {Exchange | undefined} newest */
export function noteProgress(newest) {
  if (!newest) return;
  const running = newest.busy || !newest.finished;
  if (running) hold?.seenRunning.add(newest.id);
  const stop = stopped.get(newest.id);
  // A reply that runs again after it has ended is another one, which Retry began.
  if (stop?.ended && running) stopped.delete(newest.id);
  else if (stop) stop.ended = !running;
}

/**
 * Whether the exchange cannot have been stopped in this tab unnoticed.
 * @param {Exchange} exchange
 */
export const wasWatched = ({ id }) => hold !== null && (hold.seenRunning.has(id) || hold.beforeSend?.has(id) === false);

/**
 * Whether the reply on show is one that was stopped. After Retry it is another.
 * @param {Exchange} exchange
 */
export function wasStopped({ id, parts }) {
  const stop = stopped.get(id);
  return stop !== undefined && (stop.answer === undefined || parts.some((part) => part.id === stop.answer));
}

/** @param {Event} event */
function noteStop({ target }) {
  if (!(target instanceof Element) || !within(target, ["form"])) return;
  beginCall(selectors);
  const button = target.closest("button") ?? target;
  const newest = readThread().exchanges.at(-1);
  // While a reply is being written, the button in Send's place can only be Stop.
  if (!newest || !(isStop(button) || (newest.busy && isUnknownInSlot(button)))) return;
  const answer = newest.parts.findLast((part) => part.kind === "answer" && !part.provisional)?.id;
  stopped.set(newest.id, { answer, ended: false });
}
