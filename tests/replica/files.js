// Files: the composer's inputs and tiles, and the tiles on a sent message.

import { h } from "preact";
import { button, isShell } from "./parts.js";
import { translate } from "./words.js";

/** @import { ComponentChild } from "preact" */
/** @import { Page, SentFile, View } from "./types.d.ts" */
/** @typedef {SentFile & { arrived: boolean }} Entry */

const PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";

/** @param {SentFile} file */
const isImage = ({ media_type }) => media_type.startsWith("image/");

export class Files {
  /** @type {Entry[]} */
  #entries = [];
  /** @type {string[]} */
  #names = [];
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * @param {View} view
   * @param {File} file
   */
  async add(view, file) {
    if (view.page.upload === "refused" && !file.type.startsWith("image/")) return;
    // The site numbers a name that it has had before.
    const earlier = this.#names.filter((name) => name === file.name).length;
    this.#names.push(file.name);
    const name = earlier === 0 ? file.name : file.name.replace(/(\.[^.]*)?$/, `(${earlier})$1`);
    const entry = { id: crypto.randomUUID(), name, media_type: file.type, arrived: false };
    this.#entries.push(entry);
    this.#changed();
    const query = new URLSearchParams({ id: entry.id, name: file.name, media_type: file.type });
    entry.arrived = (await fetch(`/upload/${view.id}?${query}`, { method: "POST", body: file })).ok;
    this.#changed();
  }

  clear() {
    this.#entries = [];
  }

  /** @param {Page} page */
  present(page) {
    this.#entries = this.#entries.filter((entry) => stateOf(page, entry) !== "vanishes");
    return this.#entries;
  }

  /**
   * Those that a send would take. It leaves the others behind without a word.
   * @param {Page} page
   */
  ready(page) {
    return this.#entries.filter((entry) => stateOf(page, entry) === "finishes");
  }

  /** @param {Page} page */
  disablesSend(page) {
    return this.#entries.some((entry) => stateOf(page, entry) === "processing");
  }

  /**
   * @param {View} view
   * @param {boolean} shell
   * @returns {ComponentChild}
   */
  draw(view, shell) {
    const input = (/** @type {string | undefined} */ accept) => {
      const onChange = (/** @type {Event} */ event) => {
        const element = /** @type {HTMLInputElement} */ (event.target);
        const files = [...(element.files ?? [])].filter(({ type }) => !accept || type.startsWith("image/"));
        element.value = "";
        for (const file of files) this.add(view, file);
      };
      return h("input", { type: "file", multiple: true, hidden: true, accept, onChange });
    };
    const tiles = this.present(view.page).map((entry) => {
      const remove = () => {
        view.clicked("remove");
        if (view.page.keeps_files) return;
        this.#entries = this.#entries.filter((other) => other !== entry);
        this.#changed();
      };
      const state = stateOf(view.page, entry);
      if (state === "unknown_tile") return h("figure", { key: entry.id }, entry.name);
      return (shell ? shellTile : classicTile)(view, entry, state, remove);
    });
    return [input("image/*"), input(undefined), h("div", { "data-composer-attachments": shell ? "" : undefined }, tiles)];
  }
}

/**
 * @param {Page} page
 * @param {Entry} entry
 * @returns {Page["upload"]}
 */
function stateOf({ upload }, entry) {
  if (upload === "unknown_tile" && !isImage(entry)) return upload;
  if (!entry.arrived) return "running";
  return isImage(entry) ? "finishes" : upload;
}

/** @param {Page["upload"]} state */
const looksFinished = (state) => state === "finishes" || state === "processing";

/**
 * It is a new element once the upload has ended.
 * @param {View} view
 * @param {Entry} entry
 * @param {Page["upload"]} state
 * @param {() => void} onClick
 */
function shellTile(view, entry, state, onClick) {
  const { id, name } = entry;
  const key = `${id} ${looksFinished(state)}`;
  const signs = [
    state === "running" && h("span", { role: "progressbar" }),
    state === "fails" && h("span", { role: "alert" }, translate(view.page, "Upload failed")),
  ];
  const label = `${translate(view.page, "Remove")} ${name}`;
  const remove = h("button", { type: "button", class: "opacity-0 group-hover/composer-attachment:opacity-100", "aria-label": label, onClick });
  if (isImage(entry)) {
    const opens = looksFinished(state) ? { role: "button", "aria-label": name } : {};
    const picture = h("img", { alt: "", src: PIXEL });
    return h("div", { key, class: "composer-attachment-surface group/composer-attachment", ...opens }, picture, signs, remove);
  }
  const open = looksFinished(state) && button(view, "other", name, { attributes: { class: "composer-attachment-surface" } });
  const card = h("span", { class: "composer-attachment-surface" }, h("span", { class: "truncate" }, name), signs, open);
  return h("span", { key, class: "group/composer-attachment" }, card, remove);
}

/**
 * Its name is shortened, and its Remove button has no type, so a click on it also submits the form.
 * @param {View} view
 * @param {Entry} entry
 * @param {Page["upload"]} state
 * @param {() => void} onClick
 */
function classicTile(view, { id, name }, state, onClick) {
  const short = name.length > 18 ? `${name.slice(0, 16)}..` : name;
  const ring = h("div", { class: "cursor-wait" }, h("svg", null, h("circle", { "stroke-dashoffset": 300 })));
  return h(
    "div",
    { key: id, class: "group/file-tile", role: "group", "aria-label": short },
    h("div", { "data-default-action": "true" }, state === "running" && ring, looksFinished(state) && button(view, "other", short)),
    h("div", { class: "truncate font-semibold" }, short),
    state === "fails" && h("div", { role: "alert" }, translate(view.page, "Upload failed")),
    h("button", { class: "behavior-btn", "aria-label": translate(view.page, "Remove"), onClick }),
  );
}

/**
 * @param {View} view
 * @param {string} message its id
 * @returns {ComponentChild}
 */
export function sentFiles(view, message) {
  const kind = isShell(view.page) ? "group/resource-card" : "group/file-tile";
  return view.files[message]?.map((file) =>
    isImage(file)
      ? h("div", { role: "button" }, h("img", { alt: "", src: PIXEL, width: 64, height: 64 }))
      : h("div", { class: kind }, button(view, "other", file.name), h("p", { class: "truncate" }, file.name), h("div", null, "Document")),
  );
}
