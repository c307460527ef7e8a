// Modal dialogs.

import { explain } from "./api.js";
import { button, div, fill, h, prose } from "./dom.js";

/**
 * Opens a dialog. With an action it stays open until that succeeds, and shows why if it fails.
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 * @param {{ label: string, run: () => unknown, danger?: boolean }} [action]
 */
export function dialog(title, content, action) {
  const problem = h("div", { class: "note bad", role: "alert", hidden: true });
  const submit =
    action && h("button", { class: action.danger ? "danger" : "primary" }, action.label);
  const close = button(action ? "Back" : "Close", () => element.close());
  const buttons = div("row end", close, submit);
  const form = h("form", {}, h("h2", {}, title), ...content, problem, buttons);
  const element = h("dialog", { "aria-label": title }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!submit || submit.disabled) return;
    submit.disabled = true;
    try {
      await action.run();
      element.close();
    } catch (error) {
      fill(problem, h("p", {}, ...prose(explain(error))));
      problem.hidden = submit.disabled = false;
    }
  };
  element.onclose = () => element.remove();
  document.body.append(element);
  element.showModal();
  return element;
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach((element) => element.close());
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
