// The shell layout: one container for each exchange.

import { all, first, is, isLabelled, outermost, selectors, shown, within } from "./dom.js";
import { idOf, isProvisional, nameParts, userBodies, withEmbedded } from "./parts.js";

/** @import { Exchange, Part, Thread } from "./types.d.ts" */

/** @returns {Thread | null} */
export function shellThread() {
  const containers = outermost(shown(document, selectors.shell.exchange));
  const read = containers.map((container, n) => shellExchange(container, n, n === containers.length - 1));
  const newest = containers.at(-1);
  // An exchange without its user's message means that the markup inside has changed.
  if (!newest || read.some(({ parts }) => parts[0]?.kind !== "user")) return null;
  const scroller = all(document, selectors.shell.scroller).find((box) => box.contains(newest));
  return {
    layout: "shell",
    exchanges: read,
    showsStart: scroller !== undefined && scroller.scrollHeight <= scroller.clientHeight,
    hidesEnd: scroller !== undefined && isScrolledAway(scroller, newest),
  };
}

/**
 * The shell leaves no marker for an unmounted turn, so only the geometry can tell: the last
 * mounted exchange is out of sight below, or more than a screen of something else follows it.
 * @param {Element} scroller
 * @param {Element} newest
 */
function isScrolledAway(scroller, newest) {
  const reversed = getComputedStyle(scroller).flexDirection === "column-reverse";
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  const toEnd = reversed ? -scrollTop : scrollHeight - clientHeight - scrollTop;
  const [view, last] = [scroller.getBoundingClientRect(), newest.getBoundingClientRect()];
  return toEnd > clientHeight && (last.top > view.bottom || view.bottom + toEnd - last.bottom > clientHeight);
}

/**
 * @param {Element} container
 * @param {number} position
 * @param {boolean} newest
 * @returns {Exchange}
 */
function shellExchange(container, position, newest) {
  const { shell } = selectors;
  const key = container.getAttribute(shell.key_attribute) ?? "";
  const units = outermost(all(container, [...shell.user, ...shell.reply, ...shell.prose]));
  const messages = units.filter((unit) => !is(unit, shell.activity)).map(shellPart);
  const bars = all(container, shell.actions);
  const bar = bars.findLast((actions) => !within(actions, shell.user));
  /** @param {string[]} list */
  const has = (list) => is(container, list) || first(container, list) !== null;
  // An exchange that has been left behind can say that it is running for good.
  const running = has(shell.running) && (newest || !bar);
  const finished = !running && (has(shell.complete) || bar !== undefined);

  const [opening, last] = [messages[0], messages.at(-1)];
  if (opening) {
    opening.id ||= key;
    opening.provisional ||= isProvisional(key);
  }
  // An agent's finished reply can consist of commentary alone.
  const answered = messages.findLastIndex(({ kind }) => kind === "answer") > messages.findLastIndex(({ kind }) => kind === "user");
  if (finished && !answered && last?.kind === "commentary") last.kind = "answer";
  const answer = messages.findLast(({ kind }) => kind === "answer");
  if (answer && bar) answer.copy = copyButtonIn([bar]);
  const parts = withEmbedded(messages, container, bars);
  nameParts(parts, position);
  return {
    id: opening?.id ?? key,
    containers: [container],
    parts,
    bars,
    finished,
    busy: running || has(shell.busy),
    worked: has(shell.activity),
    afterGap: false,
  };
}

/**
 * The one button that is known to be Copy, by its mark, its icon or its label. Regenerate stands
 * beside it, so a button's place among the others counts for nothing.
 * @param {Element[]} bars
 */
function copyButtonIn(bars) {
  const { copy, copy_labels, never_click } = selectors.shell;
  const buttons = bars.flatMap((bar) => all(bar, [...copy, "button"]));
  const known = buttons.filter((button) => (is(button, copy) || isLabelled(button, copy_labels)) && !is(button, never_click));
  return known.length === 1 ? known[0] : undefined;
}

/**
 * @param {Element} element
 * @returns {Part}
 */
function shellPart(element) {
  const { shell } = selectors;
  const id = idOf(element, shell.id_attributes);
  const part = { id, provisional: isProvisional(id), element };
  if (is(element, shell.user) || first(element, shell.user)) {
    const bubble = first(element, shell.user_text) ?? element;
    return { ...part, kind: "user", bodies: userBodies(bubble), copy: copyButtonIn(all(element, shell.actions)) };
  }
  const prose = outermost(all(element, shell.prose)).filter((body) => !is(body, shell.activity));
  const kind = is(element, shell.reply) && !within(element, shell.log) ? "answer" : "commentary";
  return { ...part, kind, bodies: prose.length > 0 ? prose : [element] };
}
