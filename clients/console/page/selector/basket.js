// The quotes gathered so far.

import { button, byId, h, p } from "../dom.js";
import { dotted } from "../format.js";
import { fill } from "../patch.js";
import { draft, edit, onChange } from "./draft.js";
import { placeOf, reveal } from "./messages.js";
import { remove } from "./removing.js";

/** A card shows three lines, so more text than this is never seen. */
const MAX_SHOWN = 600;

/** @param {"source" | "pack"} pane Matters on a narrow window, which shows one at a time. */
function showPane(pane) {
  byId("selector").dataset.pane = pane;
  for (const each of ["source", "pack"]) byId(`pane-${each}`).ariaPressed = `${each === pane}`;
}

/**
 * @param {Excerpt} excerpt
 * @param {number} at
 */
function card(excerpt, at) {
  const { id, selectionOrder, role, exactText, sourceLength } = excerpt;
  const { order, sources } = draft.basket;
  const source = sources?.[id] ?? excerpt.sourceUri ?? excerpt.sourceThreadId;
  const about = dotted(role, exactText.length < sourceLength && "part of a message", source);
  const name = `Quote ${selectionOrder}`;
  /** @type {(sign: string, what: string, action: (click: MouseEvent) => unknown, possible?: boolean) => HTMLElement} */
  const tool = (sign, what, action, possible = true) =>
    button(sign, action, {
      class: "quiet icon",
      title: what,
      "aria-label": `${what}: ${name}`,
      "aria-disabled": `${!possible}`,
    });
  /** @param {number} to */
  const move = (to) => edit({ op: "reorder", order: order.toSpliced(at, 1).toSpliced(to, 0, id) });
  const find = () => {
    const place = placeOf(excerpt);
    if (place < 0) throw new Error(`${name} is not from the conversation that is open.`);
    showPane("source");
    reveal(place);
  };
  const header = h(
    "header",
    {},
    button(name, find, { class: "badge", title: "Show in the conversation" }),
    h("span", { class: "muted small grow clip", title: about }, about),
    tool("↑", "Move up", () => move(at - 1), at > 0),
    tool("↓", "Move down", () => move(at + 1), at < order.length - 1),
    tool("✕", "Remove", (click) => remove(click, name, id, { op: "remove", excerpt: id })),
  );
  const brief = h("p", { class: "text brief", dir: "auto" }, exactText.slice(0, MAX_SHOWN));
  return h("div", { class: "card", "data-key": id }, header, brief);
}

onChange(() => {
  const { excerpts, order } = draft.basket;
  const arranged = order.flatMap((id) => excerpts.filter((excerpt) => excerpt.id === id));
  const rearranged = arranged.some((excerpt, at) => excerpt !== excerpts[at]);
  byId("quote-count").textContent = byId("pane-count").textContent = `${order.length}`;
  fill(
    byId("quotes"),
    ...arranged.map(card),
    order.length === 0 && p("placeholder", "Tick a message, or drag over some of its words."),
    rearranged &&
      p("muted small", "This order is for you. The pack lists quotes by their numbers."),
  );
});

byId("pane-source").onclick = () => showPane("source");
byId("pane-pack").onclick = () => showPane("pack");
