// Queries that see only what is rendered.

/** @import { Selectors } from "./types.d.ts" */

/** @type {Selectors} */
export let selectors;

/** @type {Map<Element, boolean>} */
let clipped = new Map();

/**
 * Begins a call from the carrier. Nothing measured in an earlier one holds any more.
 * @param {Selectors} given
 */
export function beginCall(given) {
  selectors = given;
  clipped = new Map();
}

/** @param {string[]} list */
const anyOf = (list) => list.join(",") || ":not(*)";

/** @type {(root: ParentNode, list: string[]) => Element[]} */
export const all = (root, list) => [...root.querySelectorAll(anyOf(list))];

/** @type {(root: ParentNode, list: string[]) => Element | null} */
export const first = (root, list) => root.querySelector(anyOf(list));

/** @type {(element: Element, list: string[]) => boolean} */
export const is = (element, list) => element.matches(anyOf(list));

/** @type {(element: Element, list: string[]) => boolean} */
export const within = (element, list) => element.closest(anyOf(list)) !== null;

/** @type {(root: ParentNode, list: string[]) => Element[]} */
export const shown = (root, list) => all(root, list).filter(isRendered);

/** @type {(text: string, words: string[]) => boolean} */
export const mentions = (text, words) => words.some((word) => text.toLowerCase().includes(word.toLowerCase()));

/**
 * Whether a control's whole label is one of `labels`, whatever its case.
 * @param {Element} control
 * @param {string[]} labels
 */
export function isLabelled(control, labels) {
  const label = control.getAttribute("aria-label")?.trim().toLowerCase();
  return labels.some((known) => known.toLowerCase() === label);
}

/** @type {(earlier: Node, later: Node) => boolean} */
export const precedes = (earlier, later) => (earlier.compareDocumentPosition(later) & Node.DOCUMENT_POSITION_FOLLOWING) !== 0;

/**
 * Leaves out each element that lies inside another.
 * @param {Element[]} elements in document order
 */
export function outermost(elements) {
  /** @type {Element[]} */
  const kept = [];
  for (const element of elements) {
    if (!kept.at(-1)?.contains(element)) kept.push(element);
  }
  return kept;
}

/**
 * `aria-hidden` says nothing here: an open dialog sets it on the whole page behind.
 * @param {Element} element
 * @returns {boolean}
 */
export function isRendered(element) {
  if (getComputedStyle(element).display === "contents") {
    return element.parentElement !== null && isRendered(element.parentElement);
  }
  return (
    element.checkVisibility({ visibilityProperty: true }) &&
    !within(element, selectors.page.inactive) &&
    !isClipped(element)
  );
}

/**
 * Whether the element or an ancestor is a box too small to show anything.
 * @param {Element | null} element
 * @returns {boolean}
 */
function isClipped(element) {
  if (!element || element === document.body) return false;
  let answer = clipped.get(element);
  if (answer === undefined) {
    const { width, height } = element.getBoundingClientRect();
    const { display, overflow, position } = getComputedStyle(element);
    const shut = display !== "contents" && overflow !== "visible" && Math.min(width, height) <= 1;
    answer = shut || (position !== "fixed" && isClipped(element.parentElement));
    clipped.set(element, answer);
  }
  return answer;
}

/**
 * The text under `node` as it stands, less decoration and whatever `skip` picks.
 * @param {Node} node
 * @param {(element: Element) => boolean} [skip]
 * @returns {string}
 */
export function textOf(node, skip = (element) => is(element, selectors.message.decoration)) {
  let text = "";
  for (const child of node.childNodes) {
    if (child instanceof Text) text += child.data;
    else if (child instanceof Element && !skip(child)) text += child.localName === "br" ? "\n" : textOf(child, skip);
  }
  return text;
}
