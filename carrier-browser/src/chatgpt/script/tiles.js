// The tiles by which the page shows files, in the composer and on a sent message.

import { all, first, is, outermost, selectors, within } from "./dom.js";

/** So much of a name is left when the page shortens it, or numbers it as in "notes(1).txt". */
const STEM_CHARACTERS = 6;

/** @param {Element} form */
export const tilesIn = (form) => outermost(all(form, selectors.upload.tile));

/** @param {Element} message a user's */
export const filesOn = (message) => outermost(all(message, selectors.message.file));

/** @param {Element} element */
export const isSentFile = (element) =>
  is(element, selectors.message.file) && within(element, [...selectors.shell.user, ...selectors.classic.user]);

/**
 * The first selector that fits one button alone decides, since a file can be called "Remove me".
 * @param {Element} tile
 */
export function removeButton(tile) {
  const [button] = selectors.upload.remove.map((selector) => all(tile, [selector])).find(({ length }) => length === 1) ?? [];
  return button instanceof HTMLElement ? button : null;
}

/**
 * A tile is finished once it offers to open its file. That it shows no progress is not enough.
 * @param {Element} tile
 */
export function progressOf(tile) {
  const { failed, running, finished } = selectors.upload;
  /** @param {string[]} list */
  const has = (list) => is(tile, list) || first(tile, list) !== null;
  if (has(failed)) return "failed";
  return has(finished) && !has(running) ? "finished" : "running";
}

/** @param {string} text */
const letters = (text) => text.normalize("NFKC").toLowerCase().replaceAll(/[^\p{L}\p{N}]/gu, "");

/**
 * Those of `files` whose names fit the tile best, if any fits.
 * @template {{ name: string }} Named
 * @param {Element} tile
 * @param {Named[]} files
 */
export function namedBy(tile, files) {
  const labels = [tile, ...all(tile, ["*"])].flatMap((element) => ["aria-label", "title", "alt"].map((name) => element.getAttribute(name) ?? ""));
  const words = [tile.textContent, ...labels].map(letters);
  /** @param {Named} file */
  const fit = ({ name }) => {
    const [whole, stem] = [letters(name), letters(name.replace(/(?<=.)\.[^.]*$/, "")).slice(0, STEM_CHARACTERS)];
    if (words.some((text) => text.includes(whole))) return STEM_CHARACTERS + whole.length;
    return words.some((text) => text.includes(stem)) ? stem.length : -1;
  };
  const best = Math.max(0, ...files.map(fit));
  return files.filter((file) => fit(file) === best);
}
