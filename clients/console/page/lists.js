// What the lists of conversations and of exchanges share.

import { div, h, p, prose } from "./dom.js";
import { sentences } from "./format.js";

/** @type {Record<string, number>} */
const STEPS = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

/**
 * How far a key moves through a list, if it does.
 * @param {KeyboardEvent} event
 */
export function stepOf(event) {
  return event.shiftKey || event.altKey ? undefined : STEPS[event.key];
}

/**
 * Makes a list one stop for Tab, in which the arrows move. Call it after each drawing.
 * @param {HTMLElement} list
 */
export function makeOneStop(list) {
  const entries = [.../** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll(".entry"))];
  const focused = () => entries.findIndex((entry) => entry === document.activeElement);
  const mark = () => {
    const stop =
      entries[focused()] ?? entries.find((it) => it.ariaCurrent === "true") ?? entries[0];
    for (const entry of entries) entry.tabIndex = entry === stop ? 0 : -1;
  };
  list.onkeydown = (event) => {
    const step = stepOf(event);
    if (!step) return;
    event.preventDefault();
    entries[Math.max(0, Math.min(focused() + step, entries.length - 1))]?.focus();
    mark();
  };
  mark();
}

/**
 * What stands in the place of data that has not come.
 * @param {import("./live.js").Live<unknown>} live
 */
export function absence({ refusal, outage }) {
  if (refusal) return div("empty", h("p", { role: "alert" }, ...prose(sentences(refusal))));
  return p("empty", outage ? "This cannot be read just now." : "Loading…");
}
