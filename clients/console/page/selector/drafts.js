// The list of stored drafts.

import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { acting, button, byId, div, h, p, span } from "../dom.js";
import { count, when } from "../format.js";
import { draft, settled } from "./draft.js";

const NEW_DRAFT = "/?view=selector";

/** @param {DraftSummary} summary */
function row({ id, label, quotes, saved_at }) {
  const run = async () => {
    await call("DELETE", `drafts/${id}`);
    if (id === draft.id) location.assign(NEW_DRAFT);
    element.remove();
  };
  const about = h(
    "p",
    {},
    `“${label}”, its exports in Relay's home and the conversations that only it uses are deleted.`,
  );
  const remove = () =>
    dialog("Delete this draft?", [about], { label: "Delete", run, danger: true });
  const link = h(
    "a",
    { class: "entry grow", href: `?draft=${id}`, "aria-current": `${id === draft.id}` },
    span("clip", label),
    span("muted small", `${count(quotes, "quote")} · ${when(saved_at)}`),
  );
  const cross = button("✕", remove, { class: "quiet icon", "aria-label": `Delete ${label}` });
  const element = div("line", link, cross);
  return element;
}

byId("drafts").onclick = acting(async () => {
  // An edit that is refused has been reported, and must not keep the user from their other drafts.
  await settled().catch(() => {});
  /** @type {DraftSummary[]} */
  const drafts = await call("GET", "drafts");
  const hint = drafts.length === 0 && p("placeholder", "Drafts are saved as you work.");
  const run = () => location.assign(NEW_DRAFT);
  dialog("Drafts", [div("stack", ...drafts.map(row), hint)], { label: "New draft", run });
});
