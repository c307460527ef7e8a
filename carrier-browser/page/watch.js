// Tells the carrier of changes. Nothing here runs on a timer, which a hidden tab would throttle.

import { selectors, within } from "./dom.js";
import { readThread } from "./thread.js";

/** @import { Exchange } from "./types.d.ts" */

let revision = 0;

/** @type {{ changed: Promise<void>, end: () => void } | null} */
let watch = null;

/** @type {"none" | "asked" | "overdue"} */
let frame = "none";

/**
 * The exchanges whose Stop a person pressed, each with the lasting id of its answer if it had one.
 * @type {Map<string, string | undefined>}
 */
const stopped = new Map();

/**
 * Whether the reply on show is one that was stopped. After Retry it is another.
 * @param {Exchange} exchange
 */
export function wasStopped({ id, parts }) {
  const answer = stopped.get(id);
  return stopped.has(id) && (answer === undefined || parts.some((part) => part.id === answer));
}

/** @param {Event} event */
function noteStop({ target }) {
  if (!(target instanceof Element) || !within(target, ["form"]) || !within(target, selectors.composer.stop)) return;
  const newest = readThread().exchanges.at(-1);
  if (newest) stopped.set(newest.id, newest.parts.findLast((part) => part.kind === "answer" && !part.provisional)?.id);
}

/** Watches for one change, and returns the revision that it will end. */
export function startWatch() {
  addEventListener("click", noteStop, true);
  if (!watch) {
    /** @type {PromiseWithResolvers<void>} */
    const { promise, resolve } = Promise.withResolvers();
    const listening = new AbortController();
    const end = () => {
      observer.disconnect();
      listening.abort();
      watch = null;
      revision += 1;
      resolve();
    };
    const observer = new MutationObserver(end);
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    for (const type of ["scroll", "visibilitychange", "popstate", "pagehide"]) {
      addEventListener(type, end, { capture: true, passive: true, signal: listening.signal });
    }
    watch = { changed: promise, end };
  }
  return revision;
}

/** @param {{ since: number }} call */
export async function awaitChange({ since }) {
  if (since === revision) await watch?.changed;
}

/** @returns {boolean} whether nothing is watched any more */
export function stopWatch() {
  removeEventListener("click", noteStop, true);
  watch?.end();
  return watch === null;
}

/** Whether an animation frame has run since the last call, so that the page could have drawn. */
export function isPainting() {
  if (frame !== "none") {
    frame = "overdue";
    return false;
  }
  frame = "asked";
  requestAnimationFrame(() => {
    if (frame === "overdue") watch?.end();
    frame = "none";
  });
  return true;
}
