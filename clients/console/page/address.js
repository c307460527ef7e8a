// The page's address, which holds the view, the filters and what is open.

import { h } from "./dom.js";

/** @typedef {Record<string, string | null>} Changes An empty value removes the parameter. */

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/**
 * A link to a draft or to an exchange needs no `view`.
 * @returns {"conversations" | "exchanges" | "selector"}
 */
export function view() {
  const named = parameter("view");
  if (named === "selector" || named === "exchanges" || named === "conversations") return named;
  return parameter("draft") ? "selector" : parameter("exchange") ? "exchanges" : "conversations";
}

/** @param {Changes} changes */
export function address(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.href;
}

/**
 * @param {Changes} changes
 * @param {"pushState" | "replaceState"} how
 */
export function go(changes, how = "pushState") {
  if (address(changes) !== location.href) history[how](null, "", address(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * A link within the console, which can also be opened in a new tab.
 * @param {Changes} changes
 * @param {import("./dom.js").Attributes} attributes
 * @param {...import("./dom.js").Child} children
 */
export function link(changes, attributes, ...children) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return h("a", { href: address(changes), onclick, ...attributes }, ...children);
}

/** @param {{ exchange_id: string, caller: string }} exchange */
export function toExchange({ exchange_id, caller }) {
  return { view: "exchanges", exchange: exchange_id, caller };
}
