// Removing a quote or a piece of background, and bringing it back.

import { DOUBLE_CLICK } from "../dialog.js";
import { button, byId, span } from "../dom.js";
import { fill } from "../patch.js";
import { draft, edit, onChange } from "./draft.js";

/** In pixels. */
const SAME_SPOT = 12;

/** @type {{ name: string, item: string, from: string, pack: string }[]} Oldest first. */
const removed = [];
/** @type {MouseEvent | null} */
let lastClick = null;

/**
 * The next card moves up under the pointer, so the second half of a double click is not taken.
 * @param {MouseEvent} click
 * @param {string} name
 * @param {string} item Its id.
 * @param {object} change
 */
export async function remove(click, name, item, change) {
  const isSoon = lastClick && click.timeStamp - lastClick.timeStamp < DOUBLE_CLICK;
  if (isSoon && Math.abs(click.clientY - (lastClick?.clientY ?? 0)) < SAME_SPOT) return;
  lastClick = click;
  let from = "";
  await edit(() => ((from = draft.revision), change));
  removed.push({ name, item, from, pack: draft.basket.pack_id });
  show();
  if (document.activeElement === document.body) byId("undo").querySelector("button")?.focus();
}

/** @param {(typeof removed)[number]} removal */
async function undo(removal) {
  await edit({ op: "restore", from: removal.from, item: removal.item });
  removed.splice(removed.indexOf(removal), 1);
  show();
}

function show() {
  const last = removed.findLast(({ pack }) => pack === draft.basket.pack_id);
  byId("undo").hidden = !last;
  if (last)
    fill(
      byId("undo"),
      span("grow", `${last.name} was removed.`),
      button("Undo", () => undo(last)),
    );
}

onChange(show);
