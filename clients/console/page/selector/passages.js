// Between ranges of a message's text and what is marked or selected on the screen.

import { dialog } from "../dialog.js";
import { h, p } from "../dom.js";
import { count } from "../format.js";

/** @typedef {{ start: number, end: number, kind: string }} Mark */

/**
 * The text, cut wherever a mark begins or ends. Marks may overlap.
 * @param {string} text
 * @param {Mark[]} marks
 */
export function marked(text, marks) {
  const cuts = [
    ...new Set([0, text.length, ...marks.flatMap(({ start, end }) => [start, end])]),
  ].sort((a, b) => a - b);
  return cuts.slice(1).map((end, at) => {
    const start = cuts[at] ?? 0;
    const kinds = marks
      .filter((mark) => mark.start <= start && end <= mark.end)
      .map((mark) => mark.kind);
    const piece = text.slice(start, end);
    return kinds.length > 0 ? h("mark", { class: kinds.join(" ") }, piece) : piece;
  });
}

/**
 * What the browser's selection covers of each message in `list`. The DOM counts UTF-16 units, as a
 * pack does.
 * @param {HTMLElement} list
 * @returns {Passage[]}
 */
export function selected(list) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed || !list.contains(selection.anchorNode)) return [];
  const range = selection.getRangeAt(0);
  // A drag that strays out of the list selects all that lies between, which nobody means.
  const hasStrayed = !list.contains(selection.focusNode);
  return [...list.querySelectorAll("[data-message]")]
    .filter((text) => !hasStrayed || text.parentElement?.contains(selection.anchorNode))
    .filter((text) => range.intersectsNode(text))
    .map((text) => ({
      message: text.getAttribute("data-message") ?? "",
      start: offset(text, range.startContainer, range.startOffset),
      end: offset(text, range.endContainer, range.endOffset),
    }))
    .filter(({ start, end }) => start < end);
}

/**
 * @param {Element} text
 * @param {Node} node
 * @param {number} at
 */
function offset(text, node, at) {
  const before = new Range();
  before.selectNodeContents(text);
  const place = before.comparePoint(node, at);
  if (place === 0) before.setEnd(node, at);
  return place < 0 ? 0 : before.toString().length;
}

/**
 * Lets the keyboard choose part of a message, which takes a text area's caret.
 * @param {Message} message
 * @param {(passages: Passage[]) => unknown} quote
 */
export function choosePart(message, quote) {
  const area = h("textarea", {
    rows: "12",
    dir: "auto",
    spellcheck: "false",
    "aria-label": "The message",
  });
  const status = p("muted small", "Select with Shift and the arrow keys, then press Enter.");
  const run = () => {
    const [start = 0, end = 0] = [area.selectionStart, area.selectionEnd].map((at) =>
      withCarriageReturns(message.text, at),
    );
    if (start === end) throw new Error("Select some words first.");
    return quote([{ message: message.localId, start, end }]);
  };
  area.value = message.text;
  area.setSelectionRange(0, 0);
  // A `readonly` text area would hide its caret.
  area.onbeforeinput = (event) => event.preventDefault();
  area.oninput = () => (area.value = message.text);
  area.onselect = () =>
    (status.textContent = `${count(area.selectionEnd - area.selectionStart, "character")} selected.`);
  area.onkeydown = (event) => {
    if (event.key === "Enter") area.form?.requestSubmit();
  };
  dialog("Quote part of a message", [area, status], { label: "Quote", run });
}

/**
 * A text area shows CRLF as one character, so its offsets fall short of the message's.
 * @param {string} text
 * @param {number} at
 */
function withCarriageReturns(text, at) {
  for (const { index } of text.matchAll(/\r\n/g)) {
    if (index < at) at += 1;
  }
  return at;
}
