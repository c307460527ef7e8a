// The ProseMirror editor, and what it turns its document into on a send.

import { baseKeymap, splitBlock } from "prosemirror-commands";
import { keymap } from "prosemirror-keymap";
import { Schema } from "prosemirror-model";
import { EditorState } from "prosemirror-state";
import { EditorView } from "prosemirror-view";
import { harden } from "./parts.js";

/** @import { Transaction } from "prosemirror-state" */

/** A longer paste becomes an attachment. */
const PASTE_LIMIT = 10_000;

const schema = new Schema({
  nodes: {
    doc: { content: "paragraph+" },
    paragraph: { content: "inline*", parseDOM: [{ tag: "p" }], toDOM: () => ["p", 0] },
    text: { group: "inline" },
    lineBreak: { group: "inline", inline: true, parseDOM: [{ tag: "br" }], toDOM: () => ["br"] },
  },
  marks: {
    literal: {
      inclusive: false,
      parseDOM: [{ tag: "span[data-prompt-literal-paste]" }],
      toDOM: () => ["span", { "data-prompt-literal-paste": "" }, 0],
    },
  },
});

/**
 * @typedef {object} Owner
 * @property {boolean} shell whether this is the shell's editor, which writes Markdown
 * @property {() => import("./types.d.ts").Page} page
 * @property {() => void} changed
 * @property {() => void} entered
 * @property {(text: string) => void} attached
 */

export class Editor {
  #view;
  #owner;

  /**
   * @param {Record<string, string>} attributes
   * @param {Owner} owner
   */
  constructor(attributes, owner) {
    this.#owner = owner;
    const enter = () => {
      owner.entered();
      return true;
    };
    const plugins = [keymap({ Enter: enter, "Shift-Enter": splitBlock }), keymap(baseKeymap)];
    this.#view = new EditorView(null, {
      state: EditorState.create({ schema, plugins }),
      attributes: { role: "textbox", "aria-multiline": "true", ...attributes },
      dispatchTransaction: (transaction) => this.#apply(transaction),
      handlePaste: (_view, event, slice) => {
        const text = event.clipboardData?.getData("text/plain") || slice.content.textBetween(0, slice.content.size, "\n");
        if (text.length > PASTE_LIMIT) owner.attached(text);
        return text.length > PASTE_LIMIT;
      },
      handleDOMEvents: {
        // In the shell, a typed newline sends the line before it.
        beforeinput: (view, event) => {
          const [line = "", ...more] = (event.data ?? "").split("\n");
          if (!owner.shell || event.inputType !== "insertText" || more.length === 0) return false;
          event.preventDefault();
          view.dispatch(view.state.tr.insertText(line));
          return enter();
        },
      },
    });
    this.dom = this.#view.dom;
  }

  /** @param {Transaction} transaction */
  #apply(transaction) {
    const page = this.#owner.page();
    if (this.#owner.shell && page.marks_pastes && transaction.getMeta("paste")) {
      transaction.addMark(this.#view.state.selection.from, transaction.selection.to, schema.mark("literal"));
    }
    if (page.hardens_spaces && transaction.docChanged) {
      transaction.doc.descendants(({ text, marks }, at) => {
        if (text?.includes("  ")) transaction.replaceWith(at, at + text.length, schema.text(harden(text), marks));
      });
    }
    this.#view.updateState(this.#view.state.apply(transaction));
    if (transaction.docChanged) this.#owner.changed();
  }

  /** The message that a send would make of the document. */
  message() {
    const lines = this.#view.state.doc.children.map((paragraph) =>
      paragraph.children
        .map(({ text = "\n", marks }) =>
          this.#owner.shell && marks.length === 0 ? text.replaceAll(/[\\`*_[\]<>#|~:]/g, "\\$&") : text,
        )
        .join(""),
    );
    const text = lines.join("\n").trim();
    return this.#owner.page().hardens_spaces ? text.replaceAll("\u00a0", " ") : text;
  }

  /** @param {string} text */
  append(text) {
    const { tr, doc } = this.#view.state;
    this.#view.dispatch(tr.insert(doc.content.size - 1, schema.text(text)));
  }

  clear() {
    const { tr, doc } = this.#view.state;
    this.#view.dispatch(tr.delete(0, doc.content.size));
  }
}
