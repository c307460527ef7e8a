// One exchange in full.

import { link, toExchange } from "../address.js";
import { call, explain } from "../api.js";
import { dialog } from "../dialog.js";
import { button, div, h, labelled, p, prose, span } from "../dom.js";
import { bytes, dotted, when, words } from "../format.js";
import { notice, toast } from "../notices.js";
import { liveReply, reading } from "../reading.js";
import { evidenceOf, receipt } from "./evidence.js";
import { pill } from "./state.js";
import { timeline } from "./timeline.js";

/** @type {Record<string, string>} */
const RELATIONS = {
  blocker: "Waits behind",
  blocked: "Holds up",
  steer: "Steered by",
  steered: "Steers",
  sibling: "Asked together with",
  wake_up: "Wakes with",
  cause: "Tells of",
};

/** @type {HTMLElement | undefined} Of an inspection. The next one outdates it. */
let lastFailure;

/**
 * @param {Topics["exchange"]} detail
 * @param {import("../live.js").Outage | null} outage
 */
export function describe(detail, outage) {
  const { exchange, related } = detail;
  const { exchange_id: id, caller, binding, annotations } = exchange;
  const evidence = evidenceOf(exchange, outage);
  const isOpen = !exchange.finish_time;
  const header = h(
    "header",
    { class: "row" },
    h("h2", { class: "clip" }, link({ view: "conversations", conversation: binding }, {}, binding)),
    pill(exchange.state),
    span("pill plain", `Delivery: ${words(exchange.delivery).toLowerCase()}`),
    span("grow"),
    isOpen && button("Inspect now", () => inspect(exchange)),
    isOpen && button("Cancel…", () => cancel(exchange)),
  );
  const labels = Object.entries(annotations).map(([key, value]) =>
    link({ label: `${key}=${value}` }, { class: "chip small clip" }, `${key}=${value}`),
  );
  const texts = div(
    "stack",
    h("div", { id: "request" }, request(exchange, evidence)),
    h("div", { id: "reply" }, reply(detail)),
  );
  const facts = div(
    "stack",
    related.length > 0 && panel("Related", ...related.map(relation)),
    panel("Timeline", timeline(detail)),
    panel("Receipt", ...receipt(exchange, evidence)),
  );
  return [
    header,
    p("muted small mono", dotted(id, exchange.target_identity, `by ${caller}`)),
    labels.length > 0 && div("row", ...labels),
    trouble(exchange),
    ...exchange.notes.map((note) => p("note warn", span("", ...prose(note)))),
    h("div", { class: "columns", "data-key": `${caller} ${id}` }, texts, facts),
  ];
}

/** @param {Exchange} exchange */
function trouble({ state, reason, detail, remedy, missing_proof, waiting }) {
  if (!remedy && missing_proof.length === 0) return null;
  /** @type {(title: string, text: string) => HTMLElement} */
  const line = (title, text) => h("p", {}, h("strong", {}, title), ...prose(text));
  return h(
    "div",
    { class: `note ${state === "failed" ? "bad" : "warn"}`, id: "trouble" },
    line(words(reason || state), detail && `: ${detail}`),
    ...missing_proof.map((proof) => line("Missing proof: ", proof)),
    waiting?.pending_prompt && line("It asks: ", waiting.pending_prompt),
    remedy && line("What to do: ", remedy),
  );
}

/**
 * @param {string} title
 * @param {...import("../dom.js").Child} content
 */
function panel(title, ...content) {
  return h("div", { class: "panel", id: title.toLowerCase() }, h("h3", {}, title), ...content);
}

/**
 * @param {string} title
 * @param {string} why
 */
function lacking(title, why) {
  return div("panel", h("h3", {}, title), p("muted", ...prose(why)));
}

/**
 * @param {Exchange} exchange
 * @param {import("./evidence.js").Evidence} evidence
 */
function request({ pruned, attachments }, { request: text, error }) {
  if (pruned) return lacking("Request", "It was pruned. Only its digest remains.");
  if (!text) return lacking("Request", error ? explain(error) : "Loading…");
  const files = attachments.map(({ name, size_bytes }) =>
    span("chip small", span("clip", name), span("muted", bytes(size_bytes))),
  );
  const frame = reading("request", [h("h3", {}, "Request"), ...files], { text }, "asked");
  frame.lastElementChild?.setAttribute("tabindex", "0");
  return frame;
}

/** @param {Topics["exchange"]} detail */
function reply({ exchange, reply: content }) {
  const { exchange_id: id, kind, state, pruned, finish_time, remote_assistant_sha256 } = exchange;
  const title = state === "completed" ? "Reply" : "Answer seen, but not bound";
  if (content) return reading(`reply ${id}`, [h("h3", {}, title)], content);
  if (kind === "steer") return lacking("Reply", "A steer has no reply of its own.");
  if (pruned && remote_assistant_sha256)
    return lacking("Reply", "It was pruned. Only its digest remains.");
  const written = state === "awaiting" && liveReply(exchange);
  return written || lacking("Reply", finish_time ? "There is no reply." : "No reply yet.");
}

/** @param {Related} related */
function relation({ relation: kind, row, text }) {
  const name = link(toExchange(row), {}, kind === "sibling" ? row.binding : row.exchange_id);
  const line = p("text", `${RELATIONS[kind]} `, name, span("muted", ` (${row.caller})`));
  return div("", line, text && h("blockquote", { class: "text brief", dir: "auto" }, text));
}

/** @param {Exchange} exchange */
async function inspect({ exchange_id: id, caller }) {
  lastFailure?.remove();
  toast("Reading the conversation…", Infinity);
  try {
    /** @type {Row} */
    const after = await call("POST", "exchange/inspect", { id, caller });
    toast(`Read at ${when(Date.now())}: the exchange is ${after.state}.`);
  } catch (error) {
    toast("");
    lastFailure = notice("bad", "The conversation could not be read. ", ...prose(explain(error)));
  }
}

/** @param {Exchange} exchange */
function cancel({ exchange_id: id, caller }) {
  const abandon = h("input", { type: "checkbox" });
  const run = async () => {
    /** @type {{ exchange: Row, was_final: boolean }} */
    const result = await call("POST", "exchange/cancel", { id, caller, abandon: abandon.checked });
    const { state, finish_time, remedy } = result.exchange;
    if (!finish_time) notice("warn", "It is not cancelled yet. ", ...prose(remedy));
    else if (state === "cancelled" && !result.was_final) toast("Cancelled.");
    else notice("warn", `Nothing was cancelled: the exchange had already ${ended(state)}.`);
  };
  const about =
    "This stops the waiting, never the model. A request that has not left yet will not be sent.";
  const choice = "Abandon it even if its carrier is gone and delivery stays unknown";
  const content = [h("p", {}, about), labelled(abandon, choice)];
  dialog("Cancel this exchange?", content, { label: "Cancel the exchange", run, danger: true });
}

/** @param {string} state */
const ended = (state) => (state === "cancelled" ? "been cancelled" : state);
