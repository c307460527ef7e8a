// The editor and the controls around it.

import { all, first, is, isLabelled, isRendered, selectors, shown, textOf, within } from "./dom.js";

/** @import { Composer, Layout } from "./types.d.ts" */

/** @returns {Composer | null} the one rendered composer of a known kind */
export function findComposer() {
  const { composer, shell, classic } = selectors;
  // Canvases, and messages being edited, bring editors of their own.
  const editors = shown(document, [...composer.shell_editor, ...composer.classic_editor]).filter(
    (editor) => !within(editor, [...shell.exchange, ...classic.turn]),
  );
  const [editor] = editors;
  const form = editor?.closest("form");
  if (editors.length !== 1 || !(editor instanceof HTMLElement) || !form) return null;
  return { layout: is(editor, composer.shell_editor) ? "shell" : "classic", editor, form };
}

/**
 * How the unknown button in Send's place looked when the conversation was idle, if we saw that.
 * @type {string | null}
 */
let idleLook = null;

/** @param {Element} button */
const lookOf = (button) => `${button.getAttribute("aria-label")} ${first(button, ["path"])?.getAttribute("d")}`;

/**
 * One place shows voice, Send and Stop in turn. This is a button there that may be the first or the last.
 * @param {Element} button
 */
export const isUnknownInSlot = (button) => is(button, selectors.composer.slot) && !is(button, selectors.composer.voice);

/**
 * Notes what stands in Send's place while nothing runs. Anything else there is then Stop, in any
 * language and with any icon.
 * @param {Composer} composer
 */
export function noteIdleSlot({ form }) {
  idleLook = shown(form, selectors.composer.slot).map(lookOf).join() || null;
}

export function forgetIdleSlot() {
  idleLook = null;
}

/** @param {Element} button */
export function isStop(button) {
  const { stop, stop_labels } = selectors.composer;
  if (is(button, stop) || isLabelled(button, stop_labels)) return true;
  return idleLook !== null && isUnknownInSlot(button) && lookOf(button) !== idleLook;
}

/** Stop is looked for in every form, since it also shows beside an editor of an unknown kind. */
export function showsStop() {
  const buttons = shown(document, ["form"]).flatMap((form) => all(form, [...selectors.composer.stop, "button"]));
  return buttons.some((button) => isStop(button) && isRendered(button));
}

/**
 * The form's Send control, if it has exactly one and that is not also Stop.
 * @param {Composer} composer
 */
export function sendButton({ layout, form }) {
  const buttons = shown(form, selectors.composer[`${layout}_send`]);
  const [button] = buttons;
  const safe = buttons.length === 1 && button instanceof HTMLButtonElement && !isStop(button);
  return safe ? button : null;
}

/** @param {Composer} composer */
export const hasAttachment = ({ form }) => first(form, [...selectors.composer.attachment, ...selectors.upload.tile]) !== null;

/** @param {Composer} composer */
export const hasDraft = (composer) => editorText(composer.editor) !== "" || hasAttachment(composer);

/**
 * `innerText` would double the breaks between paragraphs.
 * @param {Element} editor
 */
export function editorText(editor) {
  const isFiller = (/** @type {Element} */ element) => is(element, ["br.ProseMirror-trailingBreak"]);
  const lines = [...editor.childNodes].map((block) => (block instanceof Text ? block.data : textOf(block, isFiller)));
  return lines.join("\n");
}

/**
 * Whether every character will be sent as it stands, and none escaped as Markdown.
 * @param {Composer} composer
 */
export function isLiteral({ layout, editor }) {
  const mark = literalMark(layout);
  return mark === "" || textOf(editor, (element) => element.hasAttribute(mark)).trim() === "";
}

/** @param {Layout} layout */
const literalMark = (layout) => (layout === "shell" ? selectors.composer.literal_attribute : "");

/**
 * Replaces the editor's content, which ProseMirror then reads into its own state. Unlike typing
 * or pasting, this needs no focus, cannot submit on a newline, and never becomes an attachment.
 * @param {Composer} composer
 * @param {string} text
 */
export function setEditorText({ layout, editor }, text) {
  const mark = text === "" ? "" : literalMark(layout);
  const lines = text.split("\n");
  const content = document.createDocumentFragment();
  if (mark === "") {
    // The editor redraws what it is given, and Firefox is slow to remove many siblings from one.
    const parent = lines.length > 1 ? content.appendChild(document.createElement("div")) : content;
    for (const line of lines) parent.appendChild(document.createElement("p")).append(line);
  } else {
    const literal = content.appendChild(document.createElement("p")).appendChild(document.createElement("span"));
    literal.setAttribute(mark, "");
    lines.forEach((line, n) => literal.append(...(n > 0 ? [document.createElement("br")] : []), line));
  }
  editor.replaceChildren(content);
}
