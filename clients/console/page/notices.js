// Telling the user something: in passing, or until they dismiss it.

import { explain } from "./api.js";
import { button, byId, div, h, prose } from "./dom.js";

const MOST_NOTICES = 3;

let toastTimer = 0;

/**
 * Says something in passing; with no time limit, until the next call.
 * @param {string} text
 */
export function toast(text, milliseconds = 3500) {
  const element = byId("toast");
  element.textContent = text;
  element.hidden = !text;
  clearTimeout(toastTimer);
  if (milliseconds < Infinity) toastTimer = setTimeout(() => (element.hidden = true), milliseconds);
}

/**
 * Says something that stays until it is dismissed. Nothing that succeeds later takes it away.
 * @param {"bad" | "warn"} tone
 * @param {...import("./dom.js").Child} words
 */
export function notice(tone, ...words) {
  const dismiss = button("Dismiss", () => element.remove(), { class: "quiet small" });
  const element = div(`banner ${tone}`, h("p", {}, ...words), dismiss);
  const others = [...byId("notices").children].filter(
    (other) => other.textContent !== element.textContent,
  );
  byId("notices").replaceChildren(...others.slice(1 - MOST_NOTICES), element);
  return element;
}

/** @param {unknown} error */
export function report(error) {
  notice("bad", ...prose(explain(error)));
}

/** @param {string} text */
export async function copy(text, words = "Copied.") {
  await navigator.clipboard.writeText(text);
  toast(words);
}
