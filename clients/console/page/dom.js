// Building the page. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/**
 * A shorter `h`, for elements that have no attribute but their classes.
 * @param {"div" | "p" | "span"} tag
 * @returns {(classes: string, ...children: Child[]) => HTMLElement}
 */
function styled(tag) {
  return (classes, ...children) => h(tag, { class: classes }, ...children);
}

export const div = styled("div");
export const p = styled("p");
export const span = styled("span");

/**
 * A checkbox with its label.
 * @param {HTMLInputElement} box
 * @param {Child} label
 */
export const labelled = (box, label) => h("label", { class: "check" }, box, label);

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * @param {Child | Child[]} label
 * @param {() => unknown} action
 * @param {Record<string, string | boolean | undefined>} [attributes]
 */
export function button(label, action, attributes) {
  const element = h("button", { type: "button", ...attributes }, ...[label].flat());
  element.onclick = action;
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces an element's children. The focus stays with the child that has the same `data-key`.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const key =
    parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren(...present(children));
  const successor = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * One of Relay's own messages, with what stands between backticks set as code.
 * @param {string} message
 */
export function prose(message) {
  return message.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));
}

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
 * Says something that stays until it is dismissed.
 * @param {"bad" | "warn"} tone
 * @param {...Child} words
 */
export function banner(tone, ...words) {
  const element = byId("banner");
  element.className = `banner ${tone}`;
  element.hidden = false;
  const dismiss = button("Dismiss", () => (element.hidden = true), { class: "quiet small" });
  fill(element, h("p", {}, ...words), dismiss);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * A code such as `not_sent`, as the start of a sentence.
 * @param {string} code
 */
export function words(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replace(/[_-]/g, " ");
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string | null} time */
export function when(time) {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return "";
  return (date.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(date);
}

/**
 * Matches the words as they are typed, in any letter case.
 * @param {string} text
 */
export function literal(text) {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
}

/**
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name);
}

/**
 * This page's address with some parameters changed, or for null removed.
 * @param {Record<string, string | null>} changes
 */
export function address(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  return url.href;
}

/** @param {Record<string, string | null>} changes */
export function go(changes) {
  history.pushState(null, "", address(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}
