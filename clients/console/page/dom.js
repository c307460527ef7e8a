// Building elements. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @type {WeakMap<Node, Attributes>} What each element was given as `onclick` and the like. */
export const handlers = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      handlers.set(element, { ...handlers.get(element), [name]: value });
    } else if (value !== false && value !== undefined) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...present(children));
  return Object.assign(element, handlers.get(element));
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
export function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * Makes a button's handler. The button shows that it is busy until the action ends, and takes no
 * second click meanwhile. What the action throws reaches the page's one error handler.
 * @param {(event: MouseEvent) => unknown} action
 */
export function acting(action) {
  return async (/** @type {MouseEvent} */ event) => {
    const element = /** @type {HTMLElement} */ (event.currentTarget);
    if (element.ariaBusy === "true" || element.ariaDisabled === "true") return;
    element.ariaBusy = "true";
    try {
      await action(event);
    } finally {
      element.ariaBusy = null;
    }
  };
}

/**
 * @param {string | Child[]} label
 * @param {(event: MouseEvent) => unknown} action
 * @param {Attributes} [attributes]
 */
export function button(label, action, attributes) {
  const key = typeof label === "string" && label;
  const all = { type: "button", "data-key": key, onclick: acting(action), ...attributes };
  return h("button", all, ...[label].flat());
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * One of Relay's own messages, with what stands between backticks set as code.
 * @param {string} message
 */
export function prose(message) {
  return message.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));
}

/**
 * Whether a key or a paste is meant for a text field.
 * @param {Event} event
 */
export function isForAField({ target }) {
  return (
    target instanceof Element && target.matches("textarea, select, [type=search], [type=text]")
  );
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
