// What happens in a tab while an exchange holds it. The carrier may die and come back meanwhile, so
// the listeners stay until the exchange is released, and what they hear is remembered here.

import { isStop, isUnknownInSlot } from "./composer.js";
import { beginCall, selectors, within } from "./dom.js";
import { readThread } from "./thread.js";

/** @import { Exchange, Thread } from "./types.d.ts" */

/**
 * @typedef {object} Hold
 * @property {AbortController} listening
 * @property {Set<string>} seenRunning the exchanges that were still running under this hold
 * @property {Set<string> | null} beforeSend the ids of the messages that were there when we first sent
 * @property {string | null} running the lasting id of the exchange that was last seen running
 * @property {{ address: string, earlier: Set<string> } | null} unplacedStop a Stop that was pressed
 *   while its exchange had no lasting id or was out of the DOM, and the exchanges that it cannot be for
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
  hold = { listening: new AbortController(), seenRunning: new Set(), beforeSend: null, running: null, unplacedStop: null };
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
  if (hold) hold = { ...hold, beforeSend: hold.beforeSend ?? earlier, running: null, unplacedStop: null };
}

/** @param {Exchange} exchange */
const isRunning = ({ busy, finished }) => busy || !finished;

/**
 * Whether the last exchange in the DOM has a lasting id, and there is no sign of a later one.
 * @param {Thread} thread
 */
const showsNewest = ({ exchanges, hidesEnd }) => !hidesEnd && exchanges.at(-1)?.parts[0]?.provisional === false;

/** @param {Thread} thread */
export function noteProgress(thread) {
  const newest = thread.exchanges.at(-1);
  if (!newest) return;
  const running = isRunning(newest);
  if (running) hold?.seenRunning.add(newest.id);
  if (hold && showsNewest(thread)) {
    if (running) hold.running = newest.id;
    if (hold.unplacedStop?.address === location.pathname && !hold.unplacedStop.earlier.has(newest.id)) {
      hold.unplacedStop = null;
      markStopped(newest);
    }
  }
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
  const thread = readThread();
  const newest = thread.exchanges.at(-1);
  // While a reply is being written, the button in Send's place can only be Stop.
  if (!hold || !newest || !(isStop(button) || (newest.busy && isUnknownInSlot(button)))) return;
  const { running } = hold;
  const unmounted = running !== null && !thread.exchanges.some(({ id }) => id === running);
  if (showsNewest(thread) && (newest.busy || !unmounted)) return markStopped(newest);
  const over = thread.exchanges.filter((exchange) => !isRunning(exchange) && exchange.id !== running);
  hold.unplacedStop = { address: location.pathname, earlier: new Set(over.map(({ id }) => id)) };
}

/** @param {Exchange} exchange */
function markStopped({ id, parts }) {
  const answer = parts.findLast((part) => part.kind === "answer" && !part.provisional)?.id;
  stopped.set(id, { answer, ended: false });
}
