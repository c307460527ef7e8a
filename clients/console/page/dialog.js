// Modal dialogs.

import { explain } from "./api.js";
import { button, div, h, prose } from "./dom.js";
import { fill } from "./patch.js";

/** The longest time between the two clicks of a double click. */
export const DOUBLE_CLICK = 500;

/**
 * Opens a dialog, unless it is open already. With an action it stays open until that succeeds, and
 * shows why if it fails.
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 * @param {{ label: string, run: () => unknown, danger?: boolean }} [action]
 */
export function dialog(title, content, action) {
  const open = [...document.querySelectorAll("dialog")];
  if (open.some((other) => other.open && other.ariaLabel === title)) return;
  const problem = h("div", { class: "note bad", role: "alert", hidden: true });
  const submit =
    action && h("button", { class: action.danger ? "danger" : "primary" }, action.label);
  const close = button(action ? "Back" : "Close", () => element.close());
  const buttons = div("row end", close, submit);
  const form = h("form", {}, h("h2", {}, title), ...content, problem, buttons);
  const element = h("dialog", { "aria-label": title }, form);
  // The second half of a double click that opened the dialog must not press anything in it.
  element.addEventListener("click", (event) => event.detail > 1 && ignoreIfEarly(event), true);
  const opened = performance.now();
  const ignoreIfEarly = (/** @type {Event} */ event) => {
    if (performance.now() - opened > DOUBLE_CLICK) return;
    event.preventDefault();
    event.stopPropagation();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!submit || submit.disabled) return;
    submit.disabled = true;
    try {
      await action.run();
      element.close();
    } catch (error) {
      if (!element.open) throw error;
      fill(problem, h("p", {}, ...prose(explain(error))));
      problem.hidden = submit.disabled = false;
    }
  };
  element.onclose = () => element.remove();
  document.body.append(element);
  element.showModal();
}

/** @param {string} title */
export function closeDialog(title) {
  for (const element of document.querySelectorAll("dialog"))
    if (element.ariaLabel === title) element.close();
}

/**
 * One choice among several, each a radio button as a card. The first is chosen at the start only if
 * `preset`.
 * @param {string} name
 * @param {{ value: string, title: string, about: string }[]} options
 */
export function choice(name, options, preset = options.length === 1) {
  const cards = options.map(({ value, title, about }, at) => {
    const checked = preset && at === 0;
    const input = h("input", { type: "radio", name, value, required: true, checked });
    const label = h("span", {}, h("strong", {}, title), h("small", {}, about));
    return h("label", { class: "option" }, input, label);
  });
  const element = h("div", { class: "stack", role: "radiogroup", "aria-label": name }, ...cards);
  return { element, chosen: () => element.querySelector(":checked")?.getAttribute("value") ?? "" };
}
