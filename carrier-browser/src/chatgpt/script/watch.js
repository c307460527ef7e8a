// Tells the carrier of changes. Nothing here runs on a timer, which a hidden tab would throttle.

let revision = 0;

/** @type {{ changed: Promise<void>, end: () => void } | null} */
let watch = null;

/** @type {"none" | "asked" | "overdue"} */
let frame = "none";

/** Watches for one change, and returns the revision that it will end. */
export function startWatch() {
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
    for (const type of ["scroll", "visibilitychange", "popstate", "pagehide", "freeze", "resume"]) {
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
