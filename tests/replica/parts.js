// Pieces that both layouts are made of.

import { h } from "preact";
import { markdown } from "./markdown.js";
import { translate } from "./words.js";

/** @import { ComponentChild } from "preact" */
/** @import { Control, Item, Page, Turn, View } from "./types.d.ts" */

/** A user's message longer than this is folded. */
const FOLD_AT = 600;

/**
 * How the site's icons begin. Every other button has a dash.
 * @type {Partial<Record<Control, string>>}
 */
const ICONS = {
  copy: "M13.468 11.1216C13 10 13 9 12 8H4v9h9z",
  retry: "M14.0219 8.22363C13 5 6 5 6 10h8z",
  stop: "M4.5 5.75C4.5 5.05964 5 4.5 6 4.5h9.5v11h-11z",
};

/** @param {Page} page */
export const isShell = (page) => page.layout.startsWith("shell");

/**
 * An icon button whose clicks reach the server's log. Nothing in the markup says what it is for
 * beyond what the site itself shows.
 * @param {View} view
 * @param {Control} control
 * @param {string} label
 * @param {{ attributes?: Record<string, unknown>, text?: string, act?: () => unknown }} [options]
 * @returns {ComponentChild}
 */
export function button(view, control, label, { attributes, text, act } = {}) {
  const onClick = (/** @type {Event} */ event) => {
    event.preventDefault();
    view.clicked(control);
    act?.();
  };
  const icon = (!view.page.new_icons && ICONS[control]) || "M4 10h12";
  return h(
    "button",
    { type: "button", "aria-label": text ? undefined : translate(view.page, label), onClick, ...attributes },
    text ? translate(view.page, text) : h("svg", { viewBox: "0 0 20 20" }, h("path", { d: icon })),
  );
}

/**
 * @param {View} view
 * @param {string} label
 * @param {string} text
 * @param {Record<string, unknown>} [attributes]
 */
export function copyButton(view, label, text, attributes) {
  const write = () =>
    isShell(view.page)
      ? navigator.clipboard.write([new ClipboardItem({ "text/plain": new Blob([text], { type: "text/plain" }) })])
      : navigator.clipboard.writeText(text);
  return button(view, "copy", label, { attributes, act: write });
}

/**
 * What a reply's Copy button gives.
 * @param {Item[]} items
 */
export function source(items) {
  return items.findLast((item) => item.kind === "answer" || item.kind === "commentary")?.text ?? "";
}

/**
 * @param {View} view
 * @param {string} text
 */
export function userText(view, text) {
  const folded = text.length > FOLD_AT;
  const shown = folded && view.page.bubble === "truncated" ? [...text].slice(0, FOLD_AT / 2).join("") : text;
  const content =
    view.page.bubble === "markdown" ? markdown(view, shown) : view.page.hardens_spaces ? harden(shown) : shown;
  return { folded, body: h("div", { class: "whitespace-pre-wrap", dir: "auto" }, content) };
}

/**
 * Runs of spaces as an editable element stores them.
 * @param {string} text
 */
export const harden = (text) => text.replaceAll(/ (?= )/g, "\u00a0");

/**
 * The turns in the DOM, and how many before them are not.
 * @param {View} view
 */
export function mounted({ turns, page }) {
  const end = page.scrolled_up ? turns.length - 1 : turns.length;
  const start = Math.max(0, end - (page.mounted_turns ?? end));
  return { turns: turns.slice(start, end), skipped: start };
}

/**
 * @param {View} view
 * @param {Turn} turn
 */
export const hasBar = (view, turn) =>
  view.page.action_bar && !turn.error && (turn.look === "finished" || turn.look === "early_bar");

/**
 * @param {View} view
 * @param {Turn} turn
 */
export function versions(view, turn) {
  if (turn.versions < 2) return null;
  const counter = h("div", null, `${turn.versions}/${turn.versions}`);
  return h("div", null, button(view, "other", "Previous response"), counter, button(view, "other", "Next response"));
}

/**
 * A part of a reply that is not text in its body.
 * @param {View} view
 * @param {Item} item
 * @returns {ComponentChild}
 */
export function embed(view, { kind, text }) {
  if (kind === "label") return h("div", null, button(view, "other", "", { text }));
  if (kind === "image") return h("img", { alt: text, width: 64, height: 64 });
  // With srcdoc set, the browser never requests src.
  if (kind === "report") return h("iframe", { srcdoc: text, sandbox: "", src: "https://report.oaiusercontent.com/" });
  return h("div", { class: "ProseMirror", contenteditable: "true" }, h("p", null, text));
}
