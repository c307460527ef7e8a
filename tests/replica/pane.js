// One conversation on the page, and its line to the server.

import { h, render } from "preact";
import { classicThread } from "./classic.js";
import { Composer } from "./composer.js";
import { challenge, dialog } from "./notices.js";
import { isShell } from "./parts.js";
import { shellThread } from "./shell.js";
import { LOCALES } from "./words.js";

/** @import { Conversation, Push, SentFile, Turn, View } from "./types.d.ts" */

export class Pane {
  #root = document.createElement("div");
  #socket;
  #composer;
  #navigate;
  /** @type {Conversation | undefined} */
  #state;
  /** @type {Turn[]} */
  #pending = [];
  /**
   * The files of the messages that the server has not taken yet.
   * @type {View["files"]}
   */
  #pendingFiles = {};
  #prefix = "";
  #shared = false;
  #left = false;

  /**
   * @param {string} id
   * @param {HTMLElement} parent
   * @param {(path: string) => void} navigate
   */
  constructor(id, parent, navigate) {
    this.id = id;
    this.#navigate = navigate;
    this.#composer = new Composer({
      changed: () => this.#draw(),
      inserted: () => this.#tell("inserted"),
      submitted: (text, files) => this.#submit(text, files),
    });
    this.#socket = new WebSocket(`ws://${location.host}/socket/${id}`);
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    parent.append(this.#root);
  }

  /**
   * @param {string} prefix what stands before the id on a provisional route
   * @param {boolean} shared
   */
  address(prefix, shared) {
    this.#prefix = prefix;
    this.#shared = shared;
    this.#draw();
  }

  /** The shell keeps the old pane mounted as it last was, with a composer that still works. */
  leave() {
    this.#left = true;
    if (this.#state && isShell(this.#state.page)) {
      this.#root.dataset.appShellActivePage = "false";
    } else {
      this.#root.remove();
    }
  }

  /** @param {unknown} report */
  #tell(report) {
    this.#socket.send(JSON.stringify(report));
  }

  /** @param {Push} push */
  #receive(push) {
    if ("ping" in push) return this.#tell({ pong: push.ping });
    if (this.#left) return;
    if ("navigate" in push) return this.#navigate(push.navigate);
    if ("type" in push) return this.#composer.type(push.type);
    if ("attach" in push) return this.#composer.attach(push.attach);
    if ("pick" in push) return this.#composer.pick(push.pick);
    if ("inserted" in push) return this.#composer.proceed();
    if ("answered" in push) {
      this.#pending = this.#pending.filter((turn) => turn.id !== push.answered);
    } else {
      this.#state = push.state;
    }
    if (this.#state?.page.paints_on_frames && this.#root.hasChildNodes()) {
      requestAnimationFrame(() => this.#draw());
    } else {
      this.#draw();
    }
  }

  /**
   * @param {string} text
   * @param {SentFile[]} files
   */
  #submit(text, files) {
    const id = crypto.randomUUID();
    this.#pendingFiles[id] = files;
    // A new turn is drawn before the server has it. A steer waits for the server.
    if (this.#state?.page.shows_pending && (this.#state.turns.at(-1)?.look ?? "finished") === "finished") {
      const items = [{ id, kind: /** @type {const} */ ("user"), text }];
      this.#pending.push({ id, items, look: "busy", error: null, versions: 1, pending: true });
    }
    this.#tell({ send: { id, text, files: files.map((file) => file.id) } });
    this.#draw();
  }

  #draw() {
    const state = this.#state;
    if (!state || this.#left) return;
    const pending = this.#pending.filter(({ id }) => !state.turns.some((turn) => turn.id === id));
    /** @type {View} */
    const view = {
      ...state,
      turns: [...state.turns, ...pending],
      files: { ...this.#pendingFiles, ...state.files },
      domId: this.#prefix + this.id,
      clicked: (control) => this.#tell({ click: control }),
    };
    document.title = view.notice === "challenge" ? "Just a moment..." : "ChatGPT";
    document.documentElement.lang = LOCALES[view.page.language];
    if (isShell(view.page)) this.#root.dataset.appShellActivePage = "true";
    const composer = this.#shared ? null : this.#composer.draw(view);
    render(view.notice === "challenge" ? challenge() : [thread(view, composer), dialog(view)], this.#root);
  }
}

/**
 * @param {View} view
 * @param {import("preact").ComponentChild} composer
 */
function thread(view, composer) {
  if (view.page.layout !== "unknown") {
    return (isShell(view.page) ? shellThread : classicThread)(view, composer);
  }
  const rows = view.turns.flatMap((turn) => turn.items).map(({ kind, text }) => h("li", { "data-speaker": kind }, text));
  return h("main", null, h("ol", null, rows), composer);
}
