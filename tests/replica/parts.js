// Pieces that both layouts are made of.

import { h } from "preact";
import { markdown } from "./markdown.js";

/** @import { ComponentChild } from "preact" */
/** @import { Control, Item, Page, Turn, View } from "./types.d.ts" */

/** A user's message longer than this is folded. */
const FOLD_AT = 600;

/** @type {Record<string, string>} */
const JAPANESE = {
  Send: "送信",
  "Send prompt": "プロンプトを送信する",
  Stop: "停止",
  "Stop streaming": "ストリーミングの停止",
  "Start Voice": "音声を開始する",
  Dictate: "音声入力",
  Copy: "コピーする",
  "Copy message": "メッセージをコピーする",
  "Copy response": "回答をコピーする",
  "Copy code": "コードをコピーする",
  "Edit message": "メッセージを編集する",
  "Rate response": "回答を評価する",
  "Regenerate response": "回答を再生成する",
};

/** @param {Page} page */
export const isShell = (page) => page.layout.startsWith("shell");

/**
 * An icon button whose clicks reach the server's log. Nothing in the markup says what it is for
 * beyond what the site itself shows.
 * @param {View} view
 * @param {Control} control
 * @param {string} label
 * @param {{ attributes?: Record<string, unknown>, icon?: string, text?: string, act?: () => unknown }} [options]
 * @returns {ComponentChild}
 */
export function button(view, control, label, { attributes, icon = "M4 10h12", text, act } = {}) {
  const onClick = (/** @type {Event} */ event) => {
    event.preventDefault();
    view.clicked(control);
    act?.();
  };
  const translated = (view.page.language === "japanese" && JAPANESE[label]) || label;
  return h(
    "button",
    { type: "button", "aria-label": text ? undefined : translated, onClick, ...attributes },
    text ?? h("svg", { viewBox: "0 0 20 20" }, h("path", { d: icon })),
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
 * @param {Item} item
 * @returns {ComponentChild}
 */
export function embed({ kind, text }) {
  if (kind === "image") return h("img", { alt: text, width: 64, height: 64 });
  // With srcdoc set, the browser never requests src.
  if (kind === "report") return h("iframe", { srcdoc: text, sandbox: "", src: "https://report.oaiusercontent.com/" });
  return h("div", { class: "ProseMirror", contenteditable: "true" }, h("p", null, text));
}
