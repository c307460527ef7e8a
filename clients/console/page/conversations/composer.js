// The box in which a conversation is asked or steered.
//
// What is written has a key from its first letter, and keeps it, also through a reload, until the
// coordinator has confirmed it. The key makes the exchange's id, so pressing again never sends twice.

import { link, toExchange, view } from "../address.js";
import { call, explain, reasonOf } from "../api.js";
import { button, byId, div, prose, span } from "../dom.js";
import { bytes } from "../format.js";
import { redraw } from "../live.js";

import { fill } from "../patch.js";

const MOST_FILES = 10;
const MOST_BYTES = 20 << 20;
/** After these, the message may have been frozen although no answer says so. */
const UNCONFIRMED = ["console_unreachable", "unconfirmed"];

/**
 * @typedef {object} Message
 * @property {string} binding
 * @property {string} key
 * @property {string} text
 * @property {File[]} files
 * @property {boolean} wasOffered It may have reached the coordinator.
 * @property {boolean} isSending
 * @property {(() => import("../dom.js").Child[]) | null} problem
 */

const box = /** @type {HTMLTextAreaElement} */ (byId("message"));
const picker = /** @type {HTMLInputElement} */ (byId("attach"));
/** @type {Map<string, Message>} By binding. */
const messages = new Map();
/** @type {Message | null} */
let open = null;
/** @type {Map<string, { text: string, files: File[] }>} What may yet end unsent, by its exchange's id. */
const underWay = new Map();

/**
 * @param {Binding} binding
 * @param {{ isWorking: boolean, exchanges: Row[] }} thread
 */
export function drawComposer({ name, target, allow_send }, { isWorking, exchanges }) {
  const message = (open = messages.get(name) ?? recall(name));
  messages.set(name, message);
  takeBackUnsent(message, exchanges);
  byId("composer").hidden = !allow_send;
  byId("read-only").hidden = allow_send;
  const how = `It is bound for reading only. To send: \`relay bind ${name} ${target} --allow-send\``;
  fill(byId("read-only"), ...prose(how));
  if (box.value !== message.text) box.value = message.text;
  box.readOnly = message.isSending;
  const off = `${message.isSending || !message.text.trim()}`;
  const steer = { "aria-disabled": off, title: "Joins the turn that is running" };
  const ask = { class: "primary", "aria-disabled": off, "data-key": "ask", title: "Ctrl+Enter" };
  fill(
    byId("composer-tools"),
    button("Add files", () => picker.click(), { class: "quiet" }),
    div("row grow", ...message.files.map((file) => chip(message, file))),
    isWorking && button("Steer", () => send(message, true), steer),
    button(isWorking ? "Ask next" : "Ask", () => send(message, false), ask),
  );
  fill(
    byId("composer-problem"),
    message.problem && div("note warn", span("", ...message.problem())),
  );
}

/**
 * Puts what failed without being sent back into the box, ahead of anything written since.
 * @param {Message} message
 * @param {Row[]} exchanges
 */
function takeBackUnsent(message, exchanges) {
  if (message.isSending) return;
  for (const { exchange_id: id, finish_time, state, delivery } of exchanges) {
    const kept = underWay.get(id);
    if (!kept || !finish_time) continue;
    underWay.delete(id);
    if (state !== "failed" || delivery !== "not_sent") continue;
    const text = message.text ? `${kept.text}\n\n${message.text}` : kept.text;
    const problem = () => ["What was not sent is back in the box."];
    update(message, { text, files: [...kept.files, ...message.files], problem });
  }
}

/**
 * @param {Message} message
 * @param {File} file
 */
function chip(message, file) {
  const remove = () => update(message, { files: message.files.filter((it) => it !== file) });
  const cross = button("✕", remove, { class: "quiet icon", "aria-label": `Remove ${file.name}` });
  return span("chip", span("clip", file.name), span("muted small", bytes(file.size)), cross);
}

/**
 * @param {string} binding
 * @returns {Message}
 */
function blank(binding) {
  const state = { wasOffered: false, isSending: false, problem: null };
  return { binding, key: crypto.randomUUID(), text: "", files: [], ...state };
}

/**
 * What was in the box before a reload. Files do not outlive one.
 * @param {string} binding
 */
function recall(binding) {
  const { fileNames = [], ...kept } = JSON.parse(
    sessionStorage.getItem(`message ${binding}`) ?? "{}",
  );
  /** @type {Message} */
  const message = { ...blank(binding), ...kept };
  if (fileNames.length > 0) message.problem = () => [`Add again: ${fileNames.join(", ")}.`];
  if (message.wasOffered) void settle(message);
  return message;
}

/**
 * @param {Message} message
 * @param {Partial<Message>} changes
 */
function update(message, changes) {
  const { binding, key, text, files, wasOffered } = Object.assign(message, changes);
  const kept = { key, text, wasOffered, fileNames: files.map((file) => file.name) };
  sessionStorage.setItem(`message ${binding}`, JSON.stringify(kept));
  redraw();
}

/**
 * Empties the box if its message turns out to have been frozen.
 * @param {Message} message
 */
async function settle(message) {
  const { key, text } = message;
  const sent = await call("GET", `messages/${key}`).catch(() => null);
  if (!sent || message.key !== key || message.text !== text) return;
  const where = () => [link(toExchange(sent), {}, "Your last message"), " was sent, once."];
  update(message, { ...blank(message.binding), problem: where });
}

/**
 * @param {Message} message
 * @param {boolean} isSteer
 */
async function send(message, isSteer, allowSecrets = false) {
  if (message.isSending || !message.text.trim()) return;
  const { binding, key, text } = message;
  try {
    update(message, { isSending: true, wasOffered: true, problem: null });
    const files = await Promise.all(message.files.map(encoded));
    const how = { is_steer: isSteer, allow_secrets: allowSecrets };
    /** @type {Row} */
    const frozen = await call("POST", "messages", {
      key,
      binding,
      text: text.toWellFormed(),
      files,
      ...how,
    });
    underWay.set(frozen.exchange_id, { text, files: message.files });
    update(message, blank(binding));
  } catch (error) {
    update(message, { isSending: false, ...(await refused(message, isSteer, error)) });
  }
}

/**
 * @param {Message} message
 * @param {boolean} isSteer
 * @param {unknown} error
 * @returns {Promise<Partial<Message>>}
 */
async function refused(message, isSteer, error) {
  const reason = reasonOf(error);
  if (UNCONFIRMED.includes(reason)) {
    const words = "No answer came, so it may or may not be sent. Press again: it never goes twice.";
    return { problem: () => [words] };
  }
  const sent =
    reason === "id_conflict" && (await call("GET", `messages/${message.key}`).catch(() => null));
  if (sent) {
    const rest = " was sent already. This one was not; press again to send it too.";
    const problem = () => [link(toExchange(sent), {}, "An earlier version"), rest];
    return { key: crypto.randomUUID(), wasOffered: false, problem };
  }
  const anyway = () =>
    button("Send anyway", () => send(message, isSteer, true), { class: "small" });
  return { problem: () => [...prose(explain(error)), " ", reason === "likely_secret" && anyway()] };
}

/** @param {File} file */
async function encoded(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve) => (reader.onloadend = resolve));
  if (reader.error) throw new Error(`${file.name} cannot be read. Remove it, and add it again.`);
  return { name: file.name, base64: `${reader.result}`.replace(/^data:(.*,)?/s, "") };
}

/** @param {Iterable<File>} chosen */
function add(chosen) {
  if (!open || open.isSending) return;
  const files = [...open.files, ...chosen];
  const fits =
    files.length <= MOST_FILES && files.reduce((sum, it) => sum + it.size, 0) <= MOST_BYTES;
  const limit = () => [`Not added: the limit is ${MOST_FILES} files and ${MOST_BYTES >> 20} MiB.`];
  update(open, fits ? { files, problem: null } : { problem: limit });
}

box.oninput = () => open && update(open, { text: box.value });
box.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !open) return;
  event.preventDefault();
  void send(open, false);
};
box.onpaste = (event) => {
  // An office program puts a picture of the copied text beside the text.
  if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/plain"))
    return;
  event.preventDefault();
  add(event.clipboardData.files);
};
picker.onchange = () => {
  add(picker.files ?? []);
  picker.value = "";
};
document.addEventListener("drop", (event) => {
  if (view() !== "conversations" || !box.checkVisibility()) return;
  add(event.dataTransfer?.files ?? []);
});
