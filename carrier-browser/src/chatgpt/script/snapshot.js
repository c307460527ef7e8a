// The page at one moment. What it means is for the carrier to work out.

import { findComposer, hasDraft, showsStop } from "./composer.js";
import { all, first, mentions, selectors, shown, within } from "./dom.js";
import { frozen, noteProgress, wasStopped, wasWatched } from "./held.js";
import { consentAskedOn, noticeOn, says, showsError } from "./notices.js";
import { contentOf } from "./parts.js";
import { isOrdinary, showsUnknownLabel } from "./status.js";
import { generations } from "./steer.js";
import { readThread, whereabouts } from "./thread.js";
import { isPainting } from "./watch.js";

/** @import { Exchange, Place } from "./types.d.ts" */

/**
 * Only the newest `last` exchanges are read, and those from each message in `from` on.
 * @param {Place & { from: string[], last: number }} call
 */
export function snapshot({ from, last, ...place }) {
  const thread = readThread();
  const location = whereabouts(place, thread);
  const exchanges = location === "here" ? thread.exchanges : [];
  const holders = from.map((wanted) => exchanges.findIndex(({ parts }) => parts.some(({ id }) => id === wanted)));
  const start = Math.max(0, Math.min(exchanges.length - last, ...holders));
  const composer = findComposer();
  noteProgress({ ...thread, exchanges });
  return {
    location,
    loading: document.readyState !== "complete",
    notice: noticeOn(thread),
    prompt: consentAskedOn(thread) ?? "",
    exchanges: exchanges.slice(start).map(describe),
    shows_start: thread.showsStart && start === 0,
    hides_end: thread.hidesEnd,
    ...modeOf(),
    stop: showsStop(),
    draft: composer !== null && hasDraft(composer),
    hidden: document.hidden,
    frozen,
    painting: !document.hidden || isPainting(),
  };
}

/** @param {Exchange} exchange */
function describe(exchange) {
  const { id, containers, parts, finished, busy, worked, afterGap } = exchange;
  const { report, code_block } = selectors.message;
  const messages = parts.map((part) => ({
    id: part.id,
    kind: part.kind,
    provisional: part.provisional,
    embedded: part.embedded ?? false,
    generation: generations.get(part.id),
    ...contentOf(part),
  }));
  return {
    id,
    messages,
    finished,
    busy,
    worked,
    after_gap: afterGap,
    failed: showsError(exchange),
    failure_is_passing: says(exchange, selectors.notice.passing_error_words),
    stopped: wasStopped(exchange) || says(exchange, selectors.notice.stopped_words),
    watched: wasWatched(exchange),
    ordinary: finished && isOrdinary(exchange),
    unknown_label: finished && showsUnknownLabel(exchange),
    framed: containers.flatMap((container) => all(container, report)).some((frame) => !within(frame, code_block)),
  };
}

function modeOf() {
  const { mode_switch, mode_group, mode_choice, chat_words, work_words, work_reply } = selectors.page;
  const [named] = shown(document, mode_switch);
  // The switch's own label is translated, so it is also known as the composer's group of two choices.
  const control = named ?? shown(document, mode_group).find((group) => all(group, ["button"]).length === 2 && first(group, mode_choice));
  const work = shown(document, work_reply).length > 0;
  if (!control) {
    return { mode: work ? "work" : "chat", mode_evidence: `the page has ${work ? "" : "no "}Work replies, and no mode switch` };
  }
  const choice = first(control, mode_choice);
  const words = choice?.textContent ?? "";
  if (mentions(words, work_words)) return { mode: "work", mode_evidence: "the composer's switch is on Work" };
  if (mentions(words, chat_words)) return { mode: "chat", mode_evidence: "the composer's switch is on Chat" };
  // In a language that we do not know, the first choice is the ordinary one.
  if (!named && choice === first(control, ["button"])) return { mode: "chat", mode_evidence: "the composer's switch is on its first choice" };
  if (!named && work) return { mode: "work", mode_evidence: "the composer's switch is on its second choice, and the page has Work replies" };
  return { mode: null, mode_evidence: "the composer's switch is on neither Chat nor Work" };
}
