// Which conversation the tab shows, and its exchanges.

import { classicThread } from "./classic.js";
import { selectors, shown } from "./dom.js";
import { shellThread } from "./shell.js";

/** @import { Place, Thread } from "./types.d.ts" */

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/gi;

/**
 * The conversation under whose address each message was first seen. The classic layout does not
 * name its conversation, and the address changes before the messages do.
 * @type {WeakMap<Element, { id: string, conversation: string }>}
 */
const sightings = new WeakMap();

/** @returns {Thread} */
export function readThread() {
  return shellThread() ?? classicThread() ?? { layout: null, exchanges: [], showsStart: false, hidesEnd: false };
}

/** @param {string} text */
export const withoutUuids = (text) => text.replaceAll(UUID, "uuid");

/**
 * Whether the tab shows the conversation, something else, or its address over another's messages.
 * @param {Place} place
 * @param {Thread} thread
 * @returns {"here" | "elsewhere" | "between"}
 */
export function whereabouts({ origin, conversation }, thread) {
  const addressed = /\/c\/([^/]+)\/?$/.exec(location.pathname)?.[1]?.toLowerCase();
  if (location.origin !== origin || addressed !== conversation) return "elsewhere";

  // A conversation begun in this tab keeps its local name, which says nothing either way.
  const names = selectors.page.conversation_attributes
    .flatMap((name) => shown(document, [`[${name}]`]).map((element) => element.getAttribute(name) ?? ""))
    .map((name) => name.replace(/^chatgpt:/, "").toLowerCase())
    .filter((name) => withoutUuids(name) === "uuid");
  if (names.length > 0) return names.every((name) => name === conversation) ? "here" : "between";

  const parts = thread.exchanges.flatMap((exchange) => exchange.parts);
  const foreign = parts.some(({ id, element }) => {
    const seen = sightings.get(element);
    return seen?.id === id && seen.conversation !== conversation;
  });
  if (foreign) return "between";
  for (const { id, element } of parts) sightings.set(element, { id, conversation });
  return "here";
}
