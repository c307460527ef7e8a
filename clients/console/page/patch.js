// Redrawing by changing only what differs, so that focus, scrolling, a selection and a click under
// way all survive.

import { h, handlers, present } from "./dom.js";

/** Attributes that the user or a running action sets, and that a redraw leaves alone. */
const NOT_DRAWN = ["open", "aria-busy"];

/** @type {WeakMap<Node, { version: string, build: () => import("./dom.js").Child[] }>} */
const recipes = new WeakMap();

/**
 * A `div` whose children are built only when `version` changes. It is for long texts, and works
 * only under `fill`.
 * @param {import("./dom.js").Attributes} attributes
 * @param {string} version
 * @param {() => import("./dom.js").Child[]} build
 */
export function lazy(attributes, version, build) {
  const element = h("div", { ...attributes, "data-lazy": true });
  recipes.set(element, { version, build });
  return element;
}

/**
 * Makes an element's children like those given. An old child is kept for the new one that has the
 * same tag and the same `data-key`, id or first class.
 * @param {Element} parent
 * @param {...import("./dom.js").Child} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  // An element loses the focus when it changes places.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {import("./dom.js").Child[]} children
 */
function patchChildren(parent, children) {
  const spare = Map.groupBy(/** @type {Node[]} */ ([...parent.childNodes].reverse()), keyOf);
  const pairs = present(children).map((child) => {
    const next = typeof child === "string" ? new Text(child) : child;
    return { next, old: spare.get(keyOf(next))?.pop() };
  });
  for (const unused of [...spare.values()].flat()) parent.removeChild(unused);
  let place = parent.firstChild;
  for (const { next, old } of pairs) {
    if (old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? next, place);
    if (old) patch(old, next);
    else if (next instanceof Element)
      [next, ...next.querySelectorAll("[data-lazy]")].forEach(build);
  }
}

/** @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return "";
  return `${node.tagName} ${node.getAttribute("data-key") ?? (node.id || node.classList[0])}`;
}

/**
 * @param {Node} old
 * @param {Node} next
 */
function patch(old, next) {
  if (old instanceof Element && next instanceof Element) return patchElement(old, next);
  const [text, wanted] = [/** @type {Text} */ (old), next.textContent ?? ""];
  if (!wanted.startsWith(text.data)) text.data = wanted;
  else if (wanted.length > text.length) text.appendData(wanted.slice(text.length));
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function patchElement(old, next) {
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (NOT_DRAWN.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  Object.assign(old, handlers.get(next));
  if (old instanceof HTMLInputElement) old.checked = next.hasAttribute("checked");
  const recipe = recipes.get(next);
  if (!recipe) return patchChildren(old, [...next.childNodes]);
  if (recipe.version === recipes.get(old)?.version) return;
  recipes.set(old, recipe);
  build(old);
}

/** @param {Element} element */
function build(element) {
  const recipe = recipes.get(element);
  if (recipe) patchChildren(element, recipe.build());
}
