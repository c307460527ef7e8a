// The preview, and copying, downloading and sending what it shows.

import { go } from "../address.js";
import { blob, call } from "../api.js";
import { choice, dialog } from "../dialog.js";
import { acting, byId, div, download, h, labelled, p } from "../dom.js";
import { bytes, count } from "../format.js";
import { copy, toast } from "../notices.js";
import { fill } from "../patch.js";
import { draft, onChange, settled } from "./draft.js";
import { chooseBinding } from "./sources.js";

const FILES = [
  {
    value: "json",
    name: "context.pack.json",
    title: "Pack as JSON",
    about: "For Relay and for Context Relay.",
  },
  {
    value: "markdown",
    name: "context.pack.md",
    title: "Pack as Markdown",
    about: "Readable, and imports again.",
  },
  {
    value: "backup",
    name: "draft-backup.NOT-FOR-SHARING.json",
    title: "Full draft backup: not for sharing",
    about: "Holds the whole conversation, including what you did not select.",
  },
];

/** @param {Draft} about */
export function size({ preview }) {
  if (!preview) return "";
  return `${bytes(preview.size.bytes)} · about ${count(preview.size.tokens, "token")}`;
}

/** @param {Draft} about */
function warning({ preview }) {
  return preview?.secrets.length ? `Likely secret in ${preview.secrets.join(", ")}.` : "";
}

/**
 * For a draft with a likely secret, a box that must be ticked before its dialog goes on.
 * @param {Draft} about
 */
export function consent(about) {
  const box = h("input", { type: "checkbox", required: true });
  const label = labelled(box, "Let it leave anyway");
  const element = warning(about) && div("note warn", h("p", {}, warning(about)), label);
  return { element, given: () => box.checked };
}

byId("copy").onclick = acting(async () => {
  const copied = await settled();
  await copy(copied.preview?.prompt ?? "", `Copied. ${warning(copied)}`);
});

byId("download").onclick = acting(async () => {
  const saved = await settled();
  const { element, chosen } = choice("File", saved.preview ? FILES : FILES.slice(-1), true);
  const run = async () => {
    const name = FILES.find(({ value }) => value === chosen())?.name ?? "";
    download(name, await blob("GET", `revisions/${saved.revision}/${chosen()}`));
  };
  const caution = warning(saved) && p("note warn", warning(saved));
  dialog("Download", [element, caution], { label: "Download", run });
});

byId("send").onclick = acting(async () => {
  const { element, chosen } = await chooseBinding((binding) => binding.allow_send);
  const leaving = await settled();
  const secrets = consent(leaving);
  const run = async () => {
    const request = { revision: leaving.revision, to: chosen(), allow_secrets: secrets.given() };
    const sent = await call("POST", "send", request);
    if (sent.repeated) toast("This pack went there before, so it was not sent again.", 8000);
    go({ view: "exchanges", exchange: sent.id, caller: null });
  };
  const about = p("muted", `The preview is sent once, exactly as shown: ${size(leaving)}.`);
  dialog("Send to a conversation", [about, element, secrets.element], { label: "Send", run });
});

/**
 * Every pack begins with the same words, which are folded away so that the quotes come first.
 * @param {string} prompt
 */
function folded(prompt) {
  const [title, quotes] = [prompt.indexOf("\n") + 1, prompt.indexOf("## Quote")];
  const summary = h("summary", {}, prompt.slice(0, title));
  return [h("details", {}, summary, prompt.slice(title, quotes)), prompt.slice(quotes)];
}

onChange(() => {
  const nothing = "Nothing yet. What you do not select never leaves.";
  fill(byId("preview"), ...(draft.preview ? folded(draft.preview.prompt) : [nothing]));
  byId("size").textContent = size(draft);
  byId("secrets").textContent = warning(draft);
  byId("secrets").hidden = !warning(draft);
  byId("download").toggleAttribute("disabled", !draft.id);
  for (const id of ["copy", "send", "suggest", "answer"])
    byId(id).toggleAttribute("disabled", !draft.preview);
});
