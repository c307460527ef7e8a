// The form around the editor, with the one slot that shows voice, Send and Stop in turn.

import { h } from "preact";
import { Editor } from "./editor.js";
import { Files } from "./files.js";
import { button, isShell } from "./parts.js";
import { translate } from "./words.js";

/** @import { ComponentChild } from "preact" */
/** @import { SentFile, View } from "./types.d.ts" */
/** @typedef {{ changed(): void, inserted(): void, submitted(text: string, files: SentFile[]): void }} Owner */

/** @type {Record<string, Record<string, string>>} */
const EDITOR_ATTRIBUTES = {
  shell: { "data-composer-markdown": "", "aria-label": "Ask ChatGPT" },
  classic: { id: "prompt-textarea" },
};

export class Composer {
  #owner;
  /** @type {Editor | undefined} */
  #editor;
  /** @type {string[]} */
  #attachments = [];
  #files = new Files(() => this.#edited());
  #filled = false;
  /** How many things Send still waits for. */
  #waits = 0;
  /** @type {View | undefined} */
  #view;

  /** @param {Owner} owner */
  constructor(owner) {
    this.#owner = owner;
  }

  /** @param {string} text */
  type(text) {
    this.#editor?.append(text);
  }

  /**
   * Adds a file that is already on the site, which makes no event.
   * @param {string} name
   */
  pick(name) {
    if (this.#view) this.#files.add(this.#view, new File([name], name));
  }

  /**
   * Adds a file as the browser's dialog does.
   * @param {string} name
   */
  attach(name) {
    const input = /** @type {HTMLInputElement} */ (this.#editor?.dom.closest("form")?.querySelector("input:not([accept])"));
    const chosen = new DataTransfer();
    chosen.items.add(new File([name], name));
    input.files = chosen.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  /** One thing that Send waited for has happened. */
  proceed() {
    this.#waits -= 1;
    this.#owner.changed();
  }

  /**
   * @param {View} view
   * @returns {ComponentChild}
   */
  draw(view) {
    this.#view = view;
    const { page } = view;
    const kind = page.composer !== "matching" ? page.composer : isShell(page) ? "shell" : "classic";
    if (kind === "absent") return null;
    if (!page.hydrated) return h("form", null, h("textarea", { id: "pending-home-input" }));
    if (kind === "lexical") return h("form", null, h("div", { contenteditable: "true", "data-lexical-editor": "true" }));

    const shell = kind === "shell";
    const editor = (this.#editor ??= new Editor(EDITOR_ATTRIBUTES[kind] ?? {}, {
      shell,
      page: () => (this.#view ?? view).page,
      changed: () => this.#edited(),
      entered: () => this.#submit(),
      attached: (text) => {
        this.#attachments.push(text);
        this.#edited();
      },
    }));
    const mount = (/** @type {Element | null} */ element) => {
      if (element && editor.dom.parentNode !== element) element.append(editor.dom);
    };
    const onSubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#submit();
    };
    const remove = () => {
      this.#attachments = [];
      this.#edited();
    };
    const marks = shell ? { "data-chatgpt-composer": "" } : { "data-type": "unified-composer" };
    return h(
      "form",
      { ...marks, onSubmit },
      shell && h("div", { "data-above-composer-conversation-id": `chatgpt:${view.domId}` }),
      view.queued.map(({ text }) => h("div", null, h("span", null, "Queued"), h("span", null, text))),
      view.notice === "steer_rejected" && h("div", { role: "alert" }, "Your message could not be added to this response."),
      this.#attachments.map(() => button(view, "other", "Remove Pasted text.txt", { act: remove })),
      this.#files.draw(view, shell),
      !shell && h("textarea", { hidden: true, name: "prompt-textarea" }),
      h("div", { key: "editor", ref: mount }),
      shell && pickers(view),
      h("div", null, button(view, "other", "Dictate"), this.#slot(view, shell)),
    );
  }

  #message() {
    return [...this.#attachments.map((text) => `[attachment of ${text.length} characters]`), this.#editor?.message()].join("");
  }

  #edited() {
    const filled = this.#message() !== "";
    if (filled && !this.#filled && this.#view) {
      if (this.#view.watches_insert) {
        this.#waits += 1;
        this.#owner.inserted();
      }
      if (this.#view.page.enable_delay_ms > 0) {
        this.#waits += 1;
        setTimeout(() => this.proceed(), this.#view.page.enable_delay_ms);
      }
    }
    this.#filled = filled;
    this.#owner.changed();
  }

  /** @param {View} view */
  #offer({ turns, page, notice }) {
    const look = turns.at(-1)?.look;
    const steers = this.#filled && page.steering !== "not_offered";
    if ((look === "busy" || look === "early_bar") && !steers) return "stop";
    if (!this.#filled && this.#files.present(page).length === 0) return "voice";
    const tooLong = this.#message().length > (page.max_characters ?? Infinity);
    return this.#waits > 0 || tooLong || this.#files.disablesSend(page) || notice === "length_limit" ? "disabled" : "send";
  }

  /**
   * The same element throughout, so a reference taken to Send may be Stop by the time of a click.
   * @param {View} view
   * @param {boolean} shell
   */
  #slot(view, shell) {
    const offer = this.#offer(view);
    const marks = (/** @type {string} */ testId) =>
      shell
        ? { class: "size-token-button-composer bg-composer-primary" }
        : { "data-testid": testId, id: offer === "voice" ? undefined : "composer-submit-button" };
    if (offer === "voice") return button(view, "other", "Start Voice", { attributes: marks("composer-speech-button") });
    if (offer === "stop") {
      return button(view, "stop", shell ? "Stop" : "Stop streaming", { attributes: marks("stop-button") });
    }
    const attributes = { ...marks("send-button"), type: "submit", disabled: offer === "disabled" };
    return button(view, "send", shell ? "Send" : "Send prompt", { attributes, act: () => this.#submit() });
  }

  #submit() {
    const view = this.#view;
    if (!view || view.page.ignores_clicks || this.#offer(view) !== "send") return;
    this.#owner.submitted(this.#message(), this.#files.ready(view.page));
    const clear = () => {
      this.#attachments = [];
      this.#files.clear();
      this.#editor?.clear();
      this.#edited();
    };
    if (view.page.clear_delay_ms > 0) setTimeout(clear, view.page.clear_delay_ms);
    else clear();
  }
}

/**
 * The shell's model picker and its switch between Chat and Work.
 * @param {View} view
 */
function pickers(view) {
  const onClick = () => view.clicked("other");
  const mode = (/** @type {string} */ text, /** @type {boolean} */ on) =>
    button(view, "other", "", { text, attributes: { "aria-pressed": on } });
  return [
    h(
      "button",
      { type: "button", "data-composer-navigation-target": "reasoning", onClick },
      h("span", { "aria-hidden": "true" }, "Thinking effort"),
      h("span", null, translate(view.page, view.page.model)),
    ),
    h("div", { role: "group", "aria-label": translate(view.page, "Composer mode") }, mode("Chat", !view.page.work_mode), mode("Work", view.page.work_mode)),
  ];
}
