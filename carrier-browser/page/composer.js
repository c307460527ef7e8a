// The editor and the controls around it.

import { first, is, selectors, shown, textOf, within } from "./dom.js";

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

/** Stop is looked for in every form, since it also shows beside an editor of an unknown kind. */
export const showsStop = () => shown(document, ["form"]).some((form) => shown(form, selectors.composer.stop).length > 0);

/**
 * The form's Send control, if it has exactly one and that is not also Stop.
 * @param {Composer} composer
 */
export function sendButton({ layout, form }) {
  const buttons = shown(form, selectors.composer[`${layout}_send`]);
  const [button] = buttons;
  const safe = buttons.length === 1 && button instanceof HTMLButtonElement && !is(button, selectors.composer.stop);
  return safe ? button : null;
}

/** @param {Composer} composer */
export const hasAttachment = ({ form }) => first(form, selectors.composer.attachment) !== null;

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
