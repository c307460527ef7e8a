// The page script's one entry point. Both transports pass it JSON text and get JSON text back.

import { forgetIdleSlot } from "./composer.js";
import { copyMessage } from "./copy.js";
import { brokenSelectors, diagnose } from "./diagnose.js";
import { beginCall } from "./dom.js";
import { beginHold, endHold } from "./held.js";
import { attach, completeUpload, insert, withdraw, withdrawUnsent } from "./insertion.js";
import { liveReply } from "./live.js";
import { clickSend, wasTaken } from "./send.js";
import { snapshot } from "./snapshot.js";
import { stopFollowing } from "./steer.js";
import { stage } from "./uploads.js";
import { awaitChange, startWatch, stopWatch } from "./watch.js";

/** The verbs after which the carrier may wait for a change. */
const WATCHED = { snapshot, insert, attach, complete_upload: completeUpload, click_send: clickSend, was_taken: wasTaken, live: liveReply };

const UNWATCHED = { await_change: awaitChange, copy: copyMessage, stage, withdraw, withdraw_unsent: withdrawUnsent, diagnose };

/** @param {any} call */
async function dispatch(call) {
  // Leaving needs no selectors, so that a broken file cannot keep a tab attached.
  if (call.verb === "leave") {
    // A reader that leaves, or a carrier that shuts down, does not end an exchange's hold.
    if (call.release) {
      stopFollowing();
      endHold();
      forgetIdleSlot();
    }
    return { done: { revision: 0, value: stopWatch() } };
  }
  beginCall(call.selectors);
  const broken = brokenSelectors();
  if (broken.length > 0) return { broken_selectors: broken };
  if (call.held) beginHold();
  /** @type {Record<string, (call: any) => unknown>} */
  const verbs = { ...WATCHED, ...UNWATCHED };
  const revision = call.verb in WATCHED ? startWatch() : 0;
  return { done: { revision, value: (await verbs[call.verb]?.(call)) ?? null } };
}

/** @param {string} request */
async function answer(request) {
  // An error's message could quote the page, so only its name is passed on.
  const reply = await dispatch(JSON.parse(request)).catch((error) => ({ threw: String(error?.name) }));
  // Half a surrogate pair, as in a reply cut mid-character, is not valid in the carrier's JSON.
  return JSON.stringify(reply, (_, field) => (typeof field === "string" ? field.toWellFormed() : field));
}

/**
 * A second injection keeps the first, and with it what the page script remembers.
 * @param {string} name
 */
export function install(name) {
  /** @type {Record<string, unknown>} */ (/** @type {unknown} */ (globalThis))[name] ??= answer;
}
