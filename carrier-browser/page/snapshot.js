// The page at one moment. What it means is for the carrier to work out.

import { findComposer, hasDraft, showsStop } from "./composer.js";
import { all, first, is, mentions, selectors, shown, textOf } from "./dom.js";
import { noticeOn, says, showsError } from "./notices.js";
import { contentOf } from "./parts.js";
import { generations } from "./steer.js";
import { readThread, whereabouts } from "./thread.js";
import { isPainting, wasStopped } from "./watch.js";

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
  return {
    location,
    loading: document.readyState !== "complete",
    notice: noticeOn(thread),
    exchanges: exchanges.slice(start).map(describe),
    shows_start: thread.showsStart && start === 0,
    hides_end: thread.hidesEnd,
    ...modeOf(),
    deliberate: isDeliberate(exchanges.at(-1)),
    stop: showsStop(),
    draft: composer !== null && hasDraft(composer),
    hidden: document.hidden,
    painting: !document.hidden || isPainting(),
  };
}

/** @param {Exchange} exchange */
function describe(exchange) {
  const { id, containers, parts, finished, busy, worked, afterGap } = exchange;
  const messages = parts.map((part) => ({
    id: part.id,
    kind: part.kind,
    provisional: part.provisional,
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
    stopped: wasStopped(exchange) || says(exchange, selectors.notice.stopped_words),
    framed: containers.some((container) => first(container, selectors.message.report)),
  };
}

function modeOf() {
  const { mode_switch, mode_choice, chat_words, work_words, work_reply } = selectors.page;
  const [control] = shown(document, mode_switch);
  if (!control) {
    const work = shown(document, work_reply).length > 0;
    return { mode: work ? "work" : "chat", mode_evidence: `the page has ${work ? "" : "no "}Work replies, and no mode switch` };
  }
  const choice = first(control, mode_choice)?.textContent ?? "";
  if (mentions(choice, work_words)) return { mode: "work", mode_evidence: "the composer's switch is on Work" };
  if (mentions(choice, chat_words)) return { mode: "chat", mode_evidence: "the composer's switch is on Chat" };
  return { mode: null, mode_evidence: "the composer's switch is on neither Chat nor Work" };
}

/** @param {Exchange | undefined} newest */
function isDeliberate(newest) {
  // A reply made of commentary looks just like a preamble.
  if (newest?.parts.some(({ element }) => is(element, selectors.shell.prose))) return true;
  const { model, model_attribute, deliberate_words } = selectors.page;
  const slugs = (newest?.containers ?? []).flatMap((container) => all(container, model_attribute ? [`[${model_attribute}]`] : []));
  const names = [...shown(document, model).map((label) => textOf(label)), ...slugs.map((reply) => reply.getAttribute(model_attribute))];
  const words = names.join(" ").toLowerCase().split(/\P{L}+/u);
  return deliberate_words.some((word) => words.includes(word.toLowerCase()));
}
