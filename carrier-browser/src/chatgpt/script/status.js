// What the page writes around a reply, and whether that leaves the reply an ordinary one.

import { all, is, isRendered, selectors, shown, textOf } from "./dom.js";

/** @import { Exchange } from "./types.d.ts" */

/**
 * Whether something that we cannot read follows the answer. It may say that the reply was stopped
 * or cut short. What comes before the answer, such as "Worked for 12s", tells only how it was made.
 * @param {Exchange} exchange
 */
export function showsUnknownLabel(exchange) {
  const last = exchange.parts.findLast(({ kind }) => kind !== "commentary");
  const answer = last?.kind === "answer" ? last.bodies.at(-1) : undefined;
  const at = exchange.containers.findIndex((container) => container.contains(answer ?? null));
  if (!answer || at < 0) return false;
  /** @type {Node[]} */
  const after = exchange.containers.slice(at + 1);
  /** @type {Node | null} */
  let inner = answer;
  for (; inner && inner !== exchange.containers[at]; inner = inner.parentNode) {
    for (let next = inner.nextSibling; next; next = next.nextSibling) after.push(next);
  }
  return holdsLabel(after, exchange);
}

/**
 * Whether the page positively shows one answer to one question, from a model that answers at once,
 * with no sign of thinking or tools. Any other turn may look finished and then go on.
 * @param {Exchange} exchange
 */
export function isOrdinary(exchange) {
  const { parts, containers } = exchange;
  const [, reply] = parts;
  // A reply made of commentary looks just like a preamble.
  if (parts.length !== 2 || !reply || reply.embedded || is(reply.element, selectors.shell.prose)) return false;
  const { model, model_attribute, plain_words, deliberate_words } = selectors.page;
  const slugs = containers.flatMap((container) => all(container, model_attribute ? [`[${model_attribute}]`] : []));
  const names = [...shown(document, model).map((label) => textOf(label)), ...slugs.map((slug) => slug.getAttribute(model_attribute))];
  const words = names.join(" ").toLowerCase().split(/[^\p{L}\p{M}]+/u);
  /** @param {string[]} list */
  const named = (list) => list.some((word) => words.includes(word.toLowerCase()));
  return named(plain_words) && !named(deliberate_words) && !holdsLabel(containers, exchange);
}

/**
 * Whether `nodes` show any words besides the exchange's messages, its action bars and what is known
 * to be harmless. A counter such as "2/2" has no words.
 * @param {Node[]} nodes
 * @param {Exchange} exchange
 */
function holdsLabel(nodes, { parts, bars }) {
  const { harmless, harmless_words } = selectors.notice;
  const known = new Set([...bars, ...parts.flatMap(({ kind, element, bodies }) => (kind === "user" ? [element] : bodies))]);
  /** @param {Element} element */
  const skip = (element) => known.has(element) || is(element, [...harmless, ".sr-only", "script", "style", "svg"]) || !isRendered(element);
  const texts = nodes.map((node) => (node instanceof Text ? node.data : node instanceof Element && !skip(node) ? textOf(node, skip) : ""));
  const rest = harmless_words.reduce((text, words) => text.replaceAll(words.toLowerCase(), ""), texts.join("\n").toLowerCase());
  return /\p{L}/u.test(rest);
}
