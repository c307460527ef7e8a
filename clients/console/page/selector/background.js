// Background: the user's own, and a model's proposals.

import { dialog } from "../dialog.js";
import { button, byId, div, h, labelled, p, span } from "../dom.js";
import { words } from "../format.js";
import { fill } from "../patch.js";
import { draft, edit, onChange } from "./draft.js";
import { remove } from "./removing.js";

const KINDS = ["background", "constraint", "decision", "open-question"];

/** @param {Memory} [memory] */
function compose(memory) {
  const kinds = KINDS.map((kind) =>
    h("option", { value: kind, selected: kind === memory?.kind }, words(kind)),
  );
  const kind = h("select", {}, ...kinds);
  const text = h(
    "textarea",
    { rows: "4", dir: "auto", required: true, autofocus: true },
    memory?.text,
  );
  const boxes = draft.basket.excerpts.map(({ id, selectionOrder }) => {
    const checked = memory?.sourceExcerptIds.includes(id) ?? true;
    return h("input", { type: "checkbox", value: `${selectionOrder}`, checked });
  });
  const sources = boxes.map((box) => labelled(box, `Quote ${box.value}`));
  const run = () => {
    const quotes = boxes.filter((box) => box.checked).map((box) => Number(box.value));
    const note = { kind: kind.value, text: text.value.toWellFormed(), quotes };
    return edit({ op: "note", memory: memory?.id, note });
  };
  const fields = [
    h("label", { class: "field" }, "Kind", kind),
    h("label", { class: "field" }, "What the receiver should know", text),
    h("fieldset", {}, h("legend", {}, "Rests on"), div("row", ...sources)),
  ];
  dialog(memory ? "Edit background" : "Add background", fields, { label: "Confirm", run });
}

/** @param {Memory} memory */
function card(memory) {
  const { id, kind, text, status, included, sourceExcerptIds } = memory;
  const proposed = status === "model-proposed";
  const sources = draft.basket.excerpts.filter((excerpt) => sourceExcerptIds.includes(excerpt.id));
  const numbers = sources.map((excerpt) => excerpt.selectionOrder).join(", ");
  const box = h("input", {
    type: "checkbox",
    checked: included,
    title: "Include",
    onchange: (/** @type {{ target: HTMLInputElement }} */ { target }) =>
      edit({ op: "include", memory: id, included: target.checked }).finally(show),
  });
  const name = h("strong", { class: "small" }, words(kind));
  const header = h(
    "header",
    {},
    proposed ? span("check", name) : labelled(box, name),
    span("muted small grow clip", `from quote${sources.length > 1 ? "s" : ""} ${numbers}`),
    button("Edit", () => compose(memory), { class: "quiet small" }),
    button("✕", (click) => remove(click, words(kind), id, { op: "forget", memory: id }), {
      class: "quiet icon",
      "aria-label": "Remove this background",
    }),
  );
  const confirmation = div(
    "row",
    span("small grow", "A model proposed this. It stays out until you confirm it."),
    button("Confirm", () => edit({ op: "confirm", memory: id }), { class: "small" }),
  );
  const standing = proposed ? "proposed" : included ? "" : "off";
  const body = h("p", { class: "text", dir: "auto" }, text);
  const attributes = { class: `card ${standing}`, "data-key": id };
  return h("div", attributes, header, body, proposed && confirmation);
}

function show() {
  const { memory, excerpts } = draft.basket;
  byId("add-note").toggleAttribute("disabled", excerpts.length === 0);
  const hint = p("placeholder", "Optional: a constraint or decision that your quotes support.");
  fill(byId("notes"), ...memory.map(card), memory.length === 0 && hint);
}

byId("add-note").onclick = () => compose();
onChange(show);
