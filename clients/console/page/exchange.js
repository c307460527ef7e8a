// One exchange in full.

import { call } from "./api.js";
import { dialog } from "./dialog.js";
import { button, div, download, go, h, labelled, p, prose, span, toast, words } from "./dom.js";
import { timeline, TONES } from "./timeline.js";

/** @param {string} state */
export function pill(state) {
  return span(`pill ${TONES[state] ?? "live"}`, words(state));
}

/** @param {Detail} detail */
export function describe(detail) {
  const { exchange, request } = detail;
  const { exchange_id: id, caller, state, remote_assistant_text: reply } = exchange;
  const inspect = async () => {
    const after = await call("POST", "exchange/inspect", { id, caller });
    toast(`Read just now: ${after.state}.`);
  };
  const open = !exchange.finish_time;
  const header = h(
    "header",
    { class: "row" },
    button("← All", () => go({ exchange: null, caller: null }), { class: "quiet back" }),
    h("h2", { class: "clip" }, exchange.binding),
    pill(state),
    span("pill plain", `Delivery: ${words(exchange.delivery).toLowerCase()}`),
    span("grow"),
    open &&
      span(
        "line",
        button("Inspect now", inspect, { "data-key": "inspect" }),
        button("Cancel…", () => cancel(exchange), { "data-key": "cancel" }),
      ),
  );
  const gone = exchange.pruned && "Pruned: only its digest remains.";
  const unanswered = open ? "No reply yet." : "There is no reply.";
  const none = exchange.kind === "steer" ? "A steer has no reply of its own." : unanswered;
  return [
    header,
    p("muted small mono", [id, exchange.target_identity, `by ${caller}`].join(" · ")),
    trouble(exchange),
    ...exchange.notes.map((note) => div("note warn", note)),
    div(
      "pair",
      side("Request", request, gone || "The request cannot be read."),
      side(exchange.reason === "interleaved" ? "Answer seen" : "Reply", reply, gone || none),
    ),
    div("pair", panel("Timeline", null, timeline(detail)), receipt(detail)),
  ];
}

/** @param {Exchange} exchange */
function trouble({ state, reason, detail, remedy, missing_proof, waiting }) {
  if (!remedy && missing_proof.length === 0) return null;
  return h(
    "div",
    { class: `note ${state === "failed" ? "bad" : "warn"}`, id: "trouble" },
    h("p", {}, h("strong", {}, words(reason || state)), detail && `: ${detail}`),
    ...missing_proof.map((proof) => h("p", {}, h("strong", {}, "Missing proof: "), proof)),
    waiting?.pending_prompt && h("p", {}, h("strong", {}, "It asks: "), waiting.pending_prompt),
    remedy && h("p", {}, h("strong", {}, "What to do: "), ...prose(remedy)),
  );
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child} aside
 * @param {...import("./dom.js").Child} content
 */
function panel(title, aside, ...content) {
  const id = title.toLowerCase().replace(" ", "-");
  return h("div", { class: "panel", id }, h("header", {}, h("h3", {}, title), aside), ...content);
}

/**
 * @param {string} title
 * @param {string | null} text
 * @param {string} otherwise
 */
function side(title, text, otherwise) {
  if (!text) return panel(title, null, p("muted", otherwise));
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  const attributes = {
    class: "text scroll",
    dir: "auto",
    role: "group",
    tabindex: "0",
    "aria-label": title,
  };
  const tool = button("Copy", copy, {
    class: "quiet small",
    "aria-label": `Copy: ${title}`,
    "data-key": title,
  });
  return panel(title, tool, h("div", attributes, text));
}

/** @param {Detail} detail */
function receipt({ exchange, receipt: file, fault }) {
  const problem = fault && p("note bad", fault);
  if (file === null) {
    const why = exchange.finish_time
      ? "The receipt cannot be had."
      : "It is written when the exchange is final.";
    return panel("Receipt", null, p("muted", why), problem);
  }
  // `relay verify` takes the receipt's digest from its name.
  const fileName = `receipt-${exchange.receipt_sha256}.json`;
  const facts = Object.entries({
    "Request SHA-256": exchange.request_sha256,
    "Reply SHA-256": exchange.remote_assistant_sha256,
    "Receipt SHA-256": exchange.receipt_sha256,
    File: exchange.receipt_path,
  });
  const entries = facts.flatMap(([name, value]) =>
    value ? [h("dt", {}, name), h("dd", { class: "mono clip", title: value }, value)] : [],
  );
  const verdict = fault ? span("pill bad", "Does not verify") : span("pill good", "Verified");
  const view = () => dialog("Receipt", [h("pre", { class: "preview", tabindex: "0" }, file)]);
  const tools = div(
    "row",
    button("View", view, { class: "small" }),
    button("Download", () => download(fileName, file), { class: "small" }),
  );
  return panel("Receipt", verdict, problem, h("dl", {}, ...entries), tools);
}

/** @param {Exchange} exchange */
function cancel({ exchange_id: id, caller }) {
  const abandon = h("input", { type: "checkbox" });
  const run = () => call("POST", "exchange/cancel", { id, caller, abandon: abandon.checked });
  const about =
    "This stops the waiting, never the model. A request that has not left yet will not be sent.";
  const choice = "Abandon it even if its carrier is gone and delivery stays unknown";
  const content = [h("p", {}, about), labelled(abandon, choice)];
  dialog("Cancel this exchange?", content, { label: "Cancel the exchange", run, danger: true });
}
