// The classic layout: one container for the user's turn and one for the assistant's.

import { all, first, is, outermost, selectors, shown } from "./dom.js";
import { showsError } from "./notices.js";
import { idOf, isProvisional, nameParts, userBodies, withEmbedded } from "./parts.js";

/** @import { Exchange, Part, Thread } from "./types.d.ts" */

/** @returns {Thread | null} */
export function classicThread() {
  const { turn, unmounted, user, reply, busy, copy } = selectors.classic;
  // A box that merely lies out of view still has its turn inside.
  const isGap = (/** @type {Element} */ box) => first(box, [...user, ...reply, ...copy]) === null;
  const rows = outermost(shown(document, [...turn, ...unmounted]).filter((row) => !is(row, unmounted) || isGap(row)));
  /** @type {Exchange[]} */
  const exchanges = [];
  let afterGap = false;
  for (const row of rows) {
    if (is(row, unmounted)) {
      afterGap = true;
      continue;
    }
    const messages = classicParts(row);
    const asks = messages[0]?.kind === "user";
    const bars = all(row, copy).map((button) => barAround(button, row));
    const parts = asks ? messages : withEmbedded(messages, row, bars);
    let exchange = exchanges.at(-1);
    if (!exchange || afterGap || (asks && isClosed(exchange))) {
      exchange = { id: "", containers: [], parts: [], bars: [], finished: false, busy: false, worked: false, afterGap };
      exchanges.push(exchange);
    }
    exchange.containers.push(row);
    exchange.parts.push(...parts);
    exchange.bars.push(...bars);
    exchange.finished = !asks && first(row, copy) !== null;
    exchange.busy = !asks && (is(row, busy) || first(row, busy) !== null);
    afterGap = false;
  }
  exchanges.forEach((exchange, position) => {
    nameParts(exchange.parts, position);
    exchange.id = exchange.parts[0]?.id ?? "";
  });
  const known = exchanges.filter(({ parts }) => parts.length > 0);
  const [oldest] = known;
  if (!oldest || !rows.some((row) => first(row, [...user, ...reply]))) return null;
  const showsStart = !oldest.afterGap && oldest.parts[0]?.kind === "user";
  return { layout: "classic", exchanges: known, showsStart, hidesEnd: afterGap };
}

/**
 * A user's message that follows a reply which shows no end arrived while that reply was running.
 * @param {Exchange} exchange
 */
const isClosed = (exchange) => exchange.finished || showsError(exchange);

/**
 * The layout has no mark for an action bar. It is the smallest box with Copy and another button.
 * @param {Element} copy
 * @param {Element} row
 */
function barAround(copy, row) {
  const { user, reply } = selectors.classic;
  for (let box = copy.parentElement; box && box !== row && !first(box, [...user, ...reply, "img:not(button *)"]); box = box.parentElement) {
    if (all(box, ["button"]).length > 1) return box;
  }
  return copy;
}

/**
 * @param {Element} row
 * @returns {Part[]}
 */
function classicParts(row) {
  const { classic } = selectors;
  const parts = outermost(all(row, [...classic.user, ...classic.reply])).map((element) => {
    const id = idOf(element, classic.id_attributes);
    const kind = is(element, classic.user) ? "user" : "answer";
    const bodies = kind === "user" ? userBodies(element) : outermost(all(element, classic.prose));
    return /** @type {Part} */ ({ id, kind, provisional: isProvisional(id), element, bodies: bodies.length > 0 ? bodies : [element] });
  });
  if (parts.length === 0 && first(row, ["img"])) {
    parts.push({ id: "", kind: "answer", provisional: false, element: row, bodies: [row] });
  }
  const last = parts.at(-1);
  if (last) last.copy = all(row, classic.copy).at(-1);
  return parts;
}
