// What became of the reply that was running when we steered.

import { beginCall, selectors, textOf } from "./dom.js";
import { readThread } from "./thread.js";

/** @import { Composer, Exchange, Generation } from "./types.d.ts" */

/** A reply that still grows this long after the click was not cut short by it. */
const REACTION_MS = 2_000;

/**
 * By the id of the steer's message. Kept here, it survives the carrier.
 * @type {Map<string, Generation>}
 */
export const generations = new Map();

/** @type {MutationObserver | undefined} */
let follower;

export const stopFollowing = () => follower?.disconnect();

/**
 * Watches until the steer appears. The page has no mark for a queued or an interrupting message,
 * so the order of events has to tell them apart.
 * @param {string} turn the id of the running exchange
 * @param {string} text
 * @param {Set<string>} earlier the ids of the messages before the steer
 * @param {Composer} composer
 */
export function followSteer(turn, text, earlier, { form, editor }) {
  const clickedAt = performance.now();
  const opening = text.trim().slice(0, 24);
  /** @param {Exchange} exchange */
  const size = ({ parts }) => parts.flatMap(({ bodies }) => bodies).reduce((sum, body) => sum + body.textContent.length, 0);
  let lastSize = -1;
  let wentOn = false;

  stopFollowing();
  follower = new MutationObserver(() => {
    beginCall(selectors);
    const { exchanges } = readThread();
    const at = exchanges.findIndex(({ id }) => id === turn);
    const steered = exchanges[at];
    if (!steered) return stopFollowing();
    const messages = exchanges.slice(at).flatMap(({ parts }) => parts);
    const steer = messages.find(({ id, kind, provisional }) => kind === "user" && !provisional && !earlier.has(id));
    const running = steered.busy || !steered.finished;
    if (steer) {
      generations.set(steer.id, wentOn || running || steered.parts.includes(steer) ? "continued" : "restarted");
      return stopFollowing();
    }
    const queued = running && textOf(form, (element) => element === editor).includes(opening);
    const grew = lastSize >= 0 && size(steered) > lastSize && performance.now() - clickedAt > REACTION_MS;
    wentOn ||= queued || grew;
    lastSize = size(steered);
  });
  follower.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
}
