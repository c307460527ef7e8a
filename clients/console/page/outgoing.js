// The preview, and copying, downloading and sending what it shows.

import { call, text } from "./api.js";
import { choice, dialog } from "./dialog.js";
import { byId, count, div, download, go, h, labelled, p, toast } from "./dom.js";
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
  const { bytes, tokens } = preview.size;
  return `${bytes < 1000 ? count(bytes, "byte") : `${(bytes / 1000).toFixed(1)} kB`} · about ${count(tokens, "token")}`;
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

byId("copy").onclick = async () => {
  const copied = await settled();
  await navigator.clipboard.writeText(copied.preview?.prompt ?? "");
  toast(`Copied. ${warning(copied)}`);
};

byId("download").onclick = async () => {
  const saved = await settled();
  const { element, chosen } = choice("File", saved.preview ? FILES : FILES.slice(-1), true);
  const run = async () => {
    const name = FILES.find(({ value }) => value === chosen())?.name ?? "";
    download(name, await text("GET", `revisions/${saved.revision}/${chosen()}`));
  };
  const caution = warning(saved) && p("note warn", warning(saved));
  dialog("Download", [element, caution], { label: "Download", run });
};

byId("send").onclick = async () => {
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
};

onChange(() => {
  const prompt = draft.preview?.prompt ?? "Nothing yet. What you do not select never leaves.";
  if (byId("preview").textContent !== prompt) byId("preview").textContent = prompt;
  byId("size").textContent = size(draft);
  byId("secrets").textContent = warning(draft);
  byId("secrets").hidden = !warning(draft);
  byId("download").toggleAttribute("disabled", !draft.id);
  for (const id of ["copy", "send", "suggest", "answer"])
    byId(id).toggleAttribute("disabled", !draft.preview);
});
