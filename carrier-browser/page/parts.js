// What both layouts' messages have in common: their ids and their text.

import { all, first, is, mentions, selectors, textOf } from "./dom.js";
import { markdownOf } from "./markdown.js";

/** @import { Part } from "./types.d.ts" */

/**
 * The id that the page gives a message, on the element or inside it.
 * @param {Element} element
 * @param {string[]} attributes
 */
export function idOf(element, attributes) {
  for (const name of attributes) {
    const holder = element.hasAttribute(name) ? element : first(element, [`[${name}]`]);
    const id = holder?.getAttribute(name)?.trim().split(/\s+/).at(-1);
    if (id) return id;
  }
  return "";
}

/** @param {string} id */
export const isProvisional = (id) => mentions(id, selectors.page.provisional_words);

/**
 * Names the messages that the page leaves without an id. A reply is named after the message that
 * it follows, which holds on every read. A user's message has nothing so stable to go by.
 * @param {Part[]} parts
 * @param {number} position of their exchange among those mounted
 */
export function nameParts(parts, position) {
  let asked = { id: `unnamed-${position}`, provisional: true };
  let counts = { user: 0, answer: 0, commentary: 0 };
  for (const part of parts) {
    counts[part.kind] += 1;
    if (part.id === "") {
      part.id = `${asked.id}:${part.kind}-${counts[part.kind]}`;
      part.provisional = part.kind === "user" || asked.provisional;
    }
    if (part.kind === "user") [asked, counts] = [part, { user: 0, answer: 0, commentary: 0 }];
  }
}

/** @param {Part} part */
export function contentOf({ kind, element, bodies }) {
  if (kind !== "user") {
    return { text: bodies.map((body) => markdownOf(body)).filter(Boolean).join("\n\n"), plain: false, folded: false };
  }
  const { decoration, folded, code_block, inline_code } = selectors.message;
  const markup = bodies.flatMap((body) => all(body, [":not(span, div, br, svg *)"])).filter((inner) => !is(inner, decoration));
  // A bubble that only sets code apart has lost the backticks, and kept the rest as it was typed.
  const asTyped = markup.every((inner) => is(inner, [...code_block, ...inline_code]));
  const text = bodies.map((body) => (asTyped ? textOf(body) : markdownOf(body))).join("\n");
  return { text: text.trim(), plain: markup.length === 0, folded: first(element, folded) !== null };
}
