// Our files in the composer: handing them to the page, telling their tiles from a person's, and
// taking them back.
//
// A name cannot say whose a tile is, since a person may attach a file of the same name. So each tile
// is given to a file at the moment when it appears, among the files that are then without one.

import { findComposer, hasDraft, sendButton } from "./composer.js";
import { all, beginCall, selectors } from "./dom.js";
import { namedBy, progressOf, removeButton, tilesIn } from "./tiles.js";

/** @import { Composer } from "./types.d.ts" */

/** The page may draw a tile anew, as when its upload ends. One that stays away for longer is gone. */
const REDRAW_MS = 1_000;
/** How long a removal waits for the tiles of files that were only just handed over. */
const LISTING_MS = 3_000;
/** How long the page has to take our tiles away. */
const REMOVAL_MS = 3_000;

/**
 * A file that the page was given.
 * @typedef {object} Upload
 * @property {string} name
 * @property {boolean} ours
 * @property {Element | null} tile
 * @property {number} awaitedUntil until when a new tile can be this file's
 */

/**
 * The files of an attempt as the carrier passes them in, piece by piece. They are in memory only.
 * @type {{ attempt: string, files: { name: string, type: string, pieces: Uint8Array<ArrayBuffer>[] }[] } | null}
 */
let staged = null;

/** @param {{ attempt: string, index: number, name: string, type: string, base64: string }} call */
export function stage({ attempt, index, name, type, base64 }) {
  if (staged?.attempt !== attempt) staged = { attempt, files: [] };
  const binary = atob(base64);
  const piece = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n += 1) piece[n] = binary.charCodeAt(n);
  (staged.files[index] ??= { name, type, pieces: [] }).pieces.push(piece);
}

export function dropStaged() {
  staged = null;
}

/**
 * The attempt's files, unless some of their bytes went to a page that has since been replaced.
 * @param {string} attempt
 * @param {number[]} sizes
 */
export function stagedFiles(attempt, sizes) {
  const given = staged?.attempt === attempt ? staged.files : [];
  const files = given.map(({ name, type, pieces }) => new File(pieces, name, { type }));
  return sizes.every((size, n) => files[n]?.size === size) ? files : null;
}

/**
 * The page has other inputs that take pictures only.
 * @param {Composer} composer
 */
export function fileInput({ form }) {
  const [input] = all(form, selectors.upload.input);
  return input instanceof HTMLInputElement && !input.disabled ? input : null;
}

/**
 * Whether the page has never shown a tile for it.
 * @param {Upload} file
 */
const isUnlisted = ({ tile, awaitedUntil }) => !tile && awaitedUntil === Infinity;

/** @param {Event} event */
function filesBroughtBy(event) {
  if (event instanceof DragEvent) return event.dataTransfer?.files;
  if (event instanceof ClipboardEvent) return event.clipboardData?.files;
  return event.target instanceof HTMLInputElement ? event.target.files : null;
}

export class Uploads {
  #composer;
  #input;
  #address = location.pathname;
  #givenAt = performance.now();
  #hadSend;
  /** @type {Upload[]} */
  #files;
  /** @type {WeakSet<Element>} */
  #seen = new WeakSet();
  /**
   * The tiles that could be ours or a person's.
   * @type {Element[]}
   */
  #disputed = [];
  #listening = new AbortController();
  #changed = () => {};

  /**
   * Hands the files to the page, as its file dialog would.
   * @param {Composer} composer
   * @param {HTMLInputElement} input
   * @param {File[]} files
   */
  constructor(composer, input, files) {
    this.#composer = composer;
    this.#input = input;
    this.#hadSend = sendButton(composer) !== null;
    this.#files = files.map(({ name }) => ({ name, ours: true, tile: null, awaitedUntil: Infinity }));
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(file);
    input.files = transfer.files;
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));

    const { signal } = this.#listening;
    for (const type of ["change", "drop", "paste"]) {
      addEventListener(type, (event) => this.#notePersons([...(filesBroughtBy(event) ?? [])]), { capture: true, signal });
    }
    const observer = new MutationObserver(() => {
      beginCall(selectors);
      this.#assignTiles();
      this.#changed();
    });
    observer.observe(document, { subtree: true, childList: true });
    signal.addEventListener("abort", () => observer.disconnect());
    this.#assignTiles();
  }

  /** What keeps the files from being sent, if anything does. */
  hindrance() {
    const tiles = this.#assignTiles();
    const ours = this.#files.filter((file) => file.ours);
    const isOurs = (/** @type {Element} */ tile) => ours.some((file) => file.tile === tile);
    const isInTile = (/** @type {Element} */ mark) => tiles.some((tile) => tile.contains(mark));
    if (ours.length < this.#files.length) return "draft";
    const progress = tiles.filter(isOurs).map(progressOf);
    if (progress.includes("failed")) return "upload_failed";
    if (ours.some(({ tile, awaitedUntil }) => !tile && awaitedUntil < performance.now())) return "upload_failed";
    if (ours.some(isUnlisted)) return "upload_unlisted";
    if (!tiles.every(isOurs) || !all(this.#composer.form, selectors.composer.attachment).every(isInTile)) return "draft";
    return progress.length < ours.length || progress.includes("running") ? "uploading" : null;
  }

  /**
   * Removes our files and nobody else's, and stops watching.
   * @returns {Promise<boolean>} whether a read-back shows none of them
   */
  async withdraw() {
    const ours = this.#files.filter((file) => file.ours);
    await this.#until(() => !ours.some(isUnlisted), this.#givenAt + LISTING_MS);
    // A page may reuse an element for the next file, so the last goes first and none is clicked twice.
    for (const file of ours.toReversed()) {
      this.#assignTiles();
      const button = file.tile && removeButton(file.tile);
      if (!button) continue;
      clickWithoutSubmitting(button);
      // The page redraws in a microtask that is already queued.
      await Promise.resolve();
    }
    await this.#until(() => ours.every(({ tile }) => !tile), performance.now() + REMOVAL_MS);
    this.#assignTiles();
    this.#listening.abort();
    const theirs = ours.length < this.#files.length;
    if (!theirs) this.#input.value = "";
    // The page may hold a file in a tile that we do not recognise. Only a bare composer rules that out.
    const offersSend = !this.#hadSend && sendButton(this.#composer) !== null;
    const isBare = !theirs && !hasDraft(this.#composer) && !offersSend;
    const mayRemain = ours.some(isUnlisted) && !isBare;
    return !mayRemain && ours.every(({ tile }) => !tile) && this.#disputed.every((tile) => !tile.isConnected);
  }

  /** @param {File[]} files */
  #notePersons(files) {
    if (files.length === 0) return;
    beginCall(selectors);
    this.#assignTiles();
    // A person who has removed one of ours may be adding their own in its place.
    for (const file of this.#files) if (!file.tile && file.awaitedUntil < Infinity) file.awaitedUntil = 0;
    this.#files.push(...files.map(({ name }) => ({ name, ours: false, tile: null, awaitedUntil: Infinity })));
  }

  /** Gives each new tile to its file, and returns all the composer's tiles. */
  #assignTiles() {
    const now = performance.now();
    // The page may have made a new composer meanwhile, and carried the files over.
    if (!this.#composer.form.isConnected && location.pathname === this.#address) this.#composer = findComposer() ?? this.#composer;
    const tiles = this.#composer.form.isConnected ? tilesIn(this.#composer.form) : [];
    for (const file of this.#files) {
      if (file.tile && !tiles.includes(file.tile)) Object.assign(file, { tile: null, awaitedUntil: now + REDRAW_MS });
    }
    for (const tile of tiles.filter((it) => !this.#seen.has(it))) {
      const claimants = namedBy(tile, this.#files.filter((file) => !file.tile && file.awaitedUntil >= now));
      const [file] = claimants;
      // A tile may come before its name does.
      if (file || !this.#files.some(isUnlisted)) this.#seen.add(tile);
      if (claimants.some(({ ours }) => ours !== file?.ours)) this.#disputed.push(tile);
      else if (file) file.tile = tile;
    }
    return tiles;
  }

  /**
   * @param {() => boolean} holds
   * @param {number} deadline
   */
  #until(holds, deadline) {
    return new Promise((resolve) => {
      this.#changed = () => holds() && resolve(null);
      this.#changed();
      setTimeout(resolve, deadline - performance.now());
    });
  }
}

/**
 * A button in a form submits it, unless the page has said otherwise.
 * @param {HTMLElement} button
 */
function clickWithoutSubmitting(button) {
  /** @param {Event} event */
  const prevent = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("submit", prevent, true);
  button.click();
  removeEventListener("submit", prevent, true);
}
