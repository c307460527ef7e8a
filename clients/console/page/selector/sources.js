// Getting conversations in, and choosing among them.

import { view } from "../address.js";
import { call } from "../api.js";
import { choice, closeDialog, dialog } from "../dialog.js";
import { button, byId, div, h, isForAField, p, span } from "../dom.js";
import { count, dotted, literal, when } from "../format.js";
import { redraw } from "../live.js";
import { toast } from "../notices.js";
import { fill } from "../patch.js";
import { adopt, conversation, draft, edit, onChange, settled } from "./draft.js";
import { filter, showMessages } from "./messages.js";

const MAX_LISTED = 300;
const WAYS = "Import a conversation";

const search = /** @type {HTMLInputElement} */ (byId("search"));
const picker = /** @type {HTMLInputElement} */ (byId("file"));
/** @type {CatalogEntry[]} */
let catalog = [];
/** The catalog and history that were last asked for. */
let loaded = "";

/** @param {Blob} file */
async function importFile(file) {
  /** @param {number} fraction */
  const progress = (fraction) =>
    toast(fraction < 1 ? `Importing… ${Math.floor(fraction * 100)}%` : "Reading…", Infinity);
  await offer(await call("POST", "imports", file, progress).finally(() => toast("")));
}

/** @param {Imported} imported */
async function offer({ catalog: handle, draft: restored, skipped, warnings }) {
  await (restored ? settled().then(() => adopt(restored)) : edit({ op: "offer", catalog: handle }));
  if (restored) toast("Opened as a draft of its own.");
  const heading =
    warnings.length > 0
      ? "This import has warnings"
      : "Some parts are not dialogue, and were left out";
  const lines = [...warnings, ...skipped];
  fill(
    byId("skipped"),
    h("summary", {}, heading),
    h("ul", {}, ...lines.map((line) => h("li", {}, line))),
  );
  byId("skipped").toggleAttribute("open", warnings.length > 0);
  byId("skipped").hidden = lines.length === 0;
}

function pasteText() {
  closeDialog(WAYS);
  const area = h("textarea", {
    rows: "10",
    required: true,
    "aria-label": "A transcript, JSON, JSONL or a pack",
  });
  area.placeholder = "You said:\n…\n\nChatGPT said:\n…";
  dialog("Paste a conversation", [area], {
    label: "Import",
    run: () => importFile(new Blob([area.value])),
  });
}

/**
 * The bindings as a choice, after starting Relay if need be.
 * @param {(binding: Binding) => boolean} fits
 */
export async function chooseBinding(fits) {
  toast("Reaching Relay…", Infinity);
  /** @type {Binding[]} */
  const bindings = (await call("POST", "connect").finally(() => toast(""))).filter(fits);
  if (bindings.length === 0)
    throw new Error(
      "No conversation is bound for this. Run `relay bind NAME TARGET --allow-send`.",
    );
  return choice(
    "Binding",
    bindings.map(({ name, target }) => ({ value: name, title: name, about: target })),
  );
}

async function readBound() {
  closeDialog(WAYS);
  const { element, chosen } = await chooseBinding(() => true);
  const run = async () => offer(await call("POST", "imports/bound", { binding: chosen() }));
  dialog("Read a bound conversation", [element], { label: "Read", run });
}

function ways() {
  return [
    button("Choose a file", () => (closeDialog(WAYS), picker.click()), { class: "primary" }),
    button("Paste text", pasteText),
    button("Bound conversation", readBound),
  ];
}

async function load() {
  const { catalog: offered, history } = draft;
  const wanted = `${offered} ${history}`;
  if (loaded === (loaded = wanted)) return;
  const [entries, open] = await Promise.all([
    offered && call("GET", `catalogs/${offered}`),
    history && call("GET", `histories/${history}`),
  ]).catch((error) => {
    if (loaded === wanted) loaded = "";
    throw error;
  });
  if (loaded !== wanted) return;
  catalog = entries ?? [];
  Object.assign(conversation, { title: open?.label ?? "", messages: open?.messages ?? [] });
  showMessages(conversation.messages, history);
  show(open ? "messages" : catalog.length > 0 ? "catalog" : "welcome");
}

/** @param {"welcome" | "catalog" | "messages"} part */
function show(part) {
  for (const id of ["welcome", "catalog", "messages"]) byId(id).hidden = id !== part;
  byId("toolbar").hidden = part === "welcome";
  byId("keys").hidden = part !== "messages";
  byId("switch").hidden = part !== "messages" || catalog.length < 2;
  byId("title").textContent = part === "catalog" ? "Pick a conversation" : conversation.title;
  search.ariaLabel = part === "catalog" ? "Search titles" : "Search messages";
  search.value = "";
  search.oninput = part === "catalog" ? listCatalog : filter;
  (part === "catalog" ? listCatalog : filter)();
  redraw();
}

function listCatalog() {
  const pattern = literal(search.value.trim());
  const found = catalog.filter((entry) => entry.label.search(pattern) >= 0);
  const rows = found.slice(0, MAX_LISTED).map(({ history, label: title, messages, time }) => {
    const open = () =>
      history === draft.history ? show("messages") : edit({ op: "open", history });
    const size = span("muted small", dotted(count(messages, "message"), when(time)));
    return button([span("clip", title), size], open, { class: "entry", "data-key": history });
  });
  const more = found.length - rows.length;
  byId("shown").textContent = count(found.length, "conversation");
  fill(byId("catalog"), ...rows, more > 0 && p("empty", `Search to find the other ${more}.`));
}

fill(byId("ways"), ...ways());
byId("switch").onclick = () => show("catalog");
byId("import").onclick = () => {
  const about = p(
    "muted",
    "Your quotes, background and question stay. You can also drop a file on the page.",
  );
  dialog(WAYS, [about, div("row", ...ways())]);
};
picker.onchange = () => {
  const file = picker.files?.[0];
  return file && importFile(file).finally(() => (picker.value = ""));
};

document.addEventListener("paste", (event) => {
  const text = event.clipboardData?.getData("text");
  const pasted = event.clipboardData?.files[0] ?? (text && new Blob([text]));
  if (pasted && !isForAField(event) && view() === "selector") void importFile(pasted);
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  byId("source").classList.add("dropping");
});
document.addEventListener("dragleave", () => byId("source").classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  const [file, another] = event.dataTransfer?.files ?? [];
  byId("source").classList.remove("dropping");
  if (!file) return;
  event.preventDefault();
  if (view() !== "selector") return;
  if (another) throw new Error("Drop one file at a time. For a split export, drop its zip.");
  void importFile(file);
});

onChange(load);
