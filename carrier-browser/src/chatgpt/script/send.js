// Clicking Send once, and only if all is as it was when the text went in.

import { editorText, findComposer, hasAttachment, isLiteral, sendButton, showsStop } from "./composer.js";
import { besidesOurs, insertion, readsAs } from "./insertion.js";
import { noticeOn, showsError } from "./notices.js";
import { followSteer } from "./steer.js";
import { readThread, whereabouts } from "./thread.js";

/** @import { Place, Placement, Thread } from "./types.d.ts" */

/** A call that arrives later than this after the one before is one that the carrier gave up on. */
const CLICK_WITHIN_MS = 30_000;

/**
 * Checks everything and clicks, in one synchronous step. Any answer but "clicked" means that this
 * call did nothing.
 * @param {Place & { attempt: string, placement: Placement }} call
 */
export function clickSend({ attempt, placement, ...place }) {
  if (insertion?.attempt !== attempt) return "forgotten";
  if (performance.now() - insertion.at > CLICK_WITHIN_MS) return "vanished";
  insertion.at = performance.now();
  if (insertion.submitted) return "submitted";
  const thread = readThread();
  if (whereabouts(place, thread) !== "here") return "elsewhere";
  const notice = noticeOn(thread);
  if (notice) return { notice };
  const misplaced = misplacement(thread, placement);
  if (misplaced) return misplaced;

  const composer = findComposer();
  if (!composer) return "no_composer";
  const shownText = editorText(composer.editor);
  if (shownText === "") return "vanished";
  const hindrance = insertion.uploads ? insertion.uploads.hindrance() : hasAttachment(composer) && "draft";
  if (hindrance) return hindrance;
  if (!readsAs(shownText, insertion.text)) return insertion.typed || besidesOurs(shownText, insertion.text) ? "draft" : "altered";
  if (!isLiteral(composer)) return "altered";
  const button = sendButton(composer);
  if (!button) return "no_send";
  if (button.disabled || button.getAttribute("aria-disabled") === "true") return "disabled";

  insertion.submitted = true;
  if ("steer" in placement) followSteer(placement.steer, insertion.text, insertion.earlier, composer);
  button.click();
  return "clicked";
}

/**
 * @param {Thread} thread
 * @param {Placement} placement
 */
function misplacement({ exchanges, hidesEnd }, placement) {
  const newest = exchanges.at(-1);
  if (!newest || hidesEnd) return "moved";
  const failed = showsError(newest);
  if ("steer" in placement) {
    const over = failed || (newest.finished && !newest.busy && !showsStop());
    return newest.id !== placement.steer || over ? "ended" : null;
  }
  if (newest.parts.findLast(({ kind }) => kind !== "commentary")?.id !== placement.after) return "moved";
  return showsStop() || !(failed || (newest.finished && !newest.busy)) ? "busy" : null;
}

/** Whether the page has reacted to the click, by showing a new message or clearing the editor. */
export function wasTaken() {
  if (!insertion) return false;
  const { composer, earlier } = insertion;
  const parts = readThread().exchanges.at(-1)?.parts ?? [];
  return editorText(composer.editor) === "" || parts.some(({ id, kind }) => kind === "user" && !earlier.has(id));
}
