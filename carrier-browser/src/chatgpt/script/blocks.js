// The blocks of a message that are not prose: code, previews, diagrams and other pictures.

import { all, first, is, selectors, textOf, within } from "./dom.js";

/** Stands where a block was drawn whose source the page does not hold. */
export const UNREAD = "[Relay could not read this block of the message]";

/** Anything narrower than this, in pixels, is an icon. */
export const ICON_WIDTH = 48;

/**
 * Code in a wrapper that we do not know is told from inline code by having several lines.
 * @param {Element} element
 */
export function isCodeBlock(element) {
  const { code_block, code, inline_code, preview } = selectors.message;
  if (is(element, [...code_block, ...preview])) return true;
  return is(element, code) && (!is(element, inline_code) || codeOf(element).includes("\n"));
}

/**
 * The page's own source for an element, where it keeps one.
 * @param {Element} element
 */
export function keptSource(element) {
  const name = selectors.message.source_attribute;
  return (name && element.getAttribute(name)) || null;
}

/** @param {Element} block */
export function codeBlockOf(block) {
  const { code, preview } = selectors.message;
  const pane = is(block, preview) ? block : first(block, preview);
  const source = all(block, code).find((inner) => !pane?.contains(inner)) ?? (pane ? null : block);
  const kept = [block, ...all(block, ["div"])].map(keptSource).find(Boolean);
  // The editor that shows long code may hold only the lines in view.
  const text = kept?.replace(/\n$/, "") ?? (source && codeOf(source));
  if (text === null || (text.trim() === "" && holdsPicture(block))) return UNREAD;
  const fence = fenceFor(text, 3);
  return `${fence}${languageOf(block, source, pane)}\n${text}\n${fence}`;
}

/** @param {Element} source */
function codeOf(source) {
  const marked = all(source, selectors.message.code_line);
  const stacked = [...source.childNodes].every((child) => child instanceof HTMLDivElement);
  const rows = marked.length > 0 ? marked : stacked ? [...source.children] : [source];
  return rows.map((row) => textOf(row).replace(/\n$/, "")).join("\n");
}

/**
 * @param {Element} block
 * @param {Element | null} source
 * @param {Element | null} pane
 */
function languageOf(block, source, pane) {
  const { preview_attribute } = selectors.message;
  /** @param {Element} element */
  const skip = (element) => element === source || element === pane || is(element, ["button", "svg", ".sr-only", "[hidden]"]);
  // All that the block says besides its code and its buttons is the language's name.
  const header = source === block || pane === block ? "" : textOf(block, skip).trim().toLowerCase();
  const language = /language-(\S+)/.exec(source?.className ?? "")?.[1] ?? (pane?.getAttribute(preview_attribute) || header);
  return /^[\w+#.-]+$/.test(language) ? language : "";
}

/**
 * More backticks than `code` has in a row.
 * @param {string} code
 * @param {number} least
 */
function fenceFor(code, least) {
  return "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** @param {string} code */
export function inlineCodeOf(code) {
  const fence = fenceFor(code, 1);
  const pad = /^`|`$/.test(code) ? " " : "";
  return fence + pad + code + pad + fence;
}

/**
 * A chart, a diagram, a frame or the like, which has no text to read.
 * @param {Element} element
 */
export function isPicture(element) {
  if (!is(element, selectors.message.picture)) return false;
  const ornament = within(element, ["a", "button", '[aria-hidden="true"]']) && element.textContent.trim() === "";
  return !ornament && element.getBoundingClientRect().width >= ICON_WIDTH;
}

/** @param {Element} element */
export const holdsPicture = (element) => [element, ...all(element, selectors.message.picture)].some(isPicture);
