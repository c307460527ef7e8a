// The reply to a message as far as it is drawn. Reading it changes nothing that a snapshot shows.

import { all, is, outermost, precedes, selectors, textOf } from "./dom.js";
import { contentOf } from "./parts.js";
import { generations } from "./steer.js";
import { readThread, whereabouts } from "./thread.js";

/** @import { Exchange, Part, Place } from "./types.d.ts" */

/** @param {Place & { after: string }} call */
export function liveReply({ after, ...place }) {
  const thread = readThread();
  const at = thread.exchanges.findIndex(({ parts }) => parts.some(({ id }) => id === after));
  if (at < 0 || whereabouts(place, thread) !== "here") return [];
  // Our own steer may have opened the next exchange. Anyone else's is no part of this reply.
  const end = thread.exchanges.findIndex(({ id }, n) => n > at && !generations.has(id));
  return thread.exchanges.slice(at, end < 0 ? undefined : end).flatMap((exchange) => livePartsOf(exchange, after));
}

/**
 * @param {Exchange} exchange
 * @param {string} after
 */
function livePartsOf({ id, parts, containers, busy, finished }, after) {
  const { activity, prose } = selectors.shell;
  const start = Math.max(0, parts.findIndex((part) => part.id === after));
  const opening = /** @type {Part} */ (parts[start]).element;
  const written = parts.slice(start).filter(({ kind, provisional }) => kind !== "user" && !provisional);
  const steps = containers.flatMap((container) => outermost(all(container, activity))).filter((step) => precedes(opening, step));
  // A note has no id of its own, and the one that it is given changes if it becomes the answer.
  const notes = written.filter(({ element }) => is(element, prose));
  const texts = written.map((part) => ({
    id: notes.includes(part) ? `${id}:note-${notes.indexOf(part)}` : part.id,
    kind: part.kind,
    text: contentOf(part).text,
    element: part.element,
  }));
  const tools = steps.map((element, n) => ({ id: `${id}:tool-${n}`, kind: "tool", text: textOf(element), element }));
  const shown = [...texts, ...tools].sort((one, other) => (precedes(one.element, other.element) ? -1 : 1));
  const last = shown.at(-1);
  if (last && last.kind !== "tool" && (busy || !finished)) last.text = settledStart(last.text);
  return shown.filter(({ text }) => text.trim() !== "").map(({ id, kind, text }) => ({ id, kind, text }));
}

/**
 * As much of an unfinished text as will stay the same when more is written. Markdown that is made
 * from a rendering closes every mark, and escapes those that the page has not yet seen closed.
 * @param {string} markdown
 */
function settledStart(markdown) {
  const unclosed = markdown.replace(/\n[ >]*`{3,}$/, "");
  const text = unclosed.trimEnd();
  const lineStart = text.lastIndexOf("\n") + 1;
  const line = text.slice(lineStart);
  // The start of a list item, a heading or a fence, or a table's row.
  const opensBlock = /^[ >]*([-+#=`]*|\d+\.?|`{3,}\S*|\|.*)$/.test(line);
  const unsettled = opensBlock ? 0 : unclosed === markdown ? line.search(UNSETTLED) : -1;
  return unsettled < 0 ? text : text.slice(0, lineStart + unsettled).replace(/[*`~\s]+$/, "");
}

/** A mark that is still open, a link that may go on, or the marks that close the line. */
const UNSETTLED = /\\[*_`]|!?\[[^\]]*(\](\([^)]*\)?)?)?$|[*`~]$/;
