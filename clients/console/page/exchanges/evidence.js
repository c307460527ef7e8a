// An exchange's evidence: fetching it, the verdict on it, and its download.

import { blob, call, explain } from "../api.js";
import { dialog } from "../dialog.js";
import { button, div, download, h, p, prose, span } from "../dom.js";
import { when } from "../format.js";
import { redrawSoon } from "../live.js";

/**
 * @typedef {object} Evidence
 * @property {string} of The exchange and the receipt that it was fetched for.
 * @property {string | null} [request]
 * @property {string | null} [receipt]
 * @property {Verdict | null} [verdict]
 * @property {unknown} [error] Why it could not be fetched.
 */

/** @type {Evidence} */
let evidence = { of: "" };

/**
 * Fetched once for each exchange, and again when it gets its receipt.
 * @param {Exchange} exchange
 * @param {import("../live.js").Outage | null} outage
 */
export function evidenceOf(exchange, outage) {
  const name = `${exchange.caller} ${exchange.exchange_id} `;
  const of = `${name}${exchange.receipt_sha256} ${exchange.pruned}`;
  // What an outage kept away is fetched when it is over.
  if (outage && evidence.error) evidence.of = name;
  if (evidence.of !== of && !outage) {
    evidence = { of, request: evidence.of.startsWith(name) ? evidence.request : null };
    if (!exchange.pruned) void check(exchange);
  }
  return evidence.of.startsWith(name) ? evidence : { of };
}

/** @param {Exchange} exchange */
async function check({ exchange_id: id, caller }) {
  const { of, request } = evidence;
  const failed = (/** @type {unknown} */ error) => ({ request, error });
  const fetched = await call("POST", "exchange/check", { id, caller }).catch(failed);
  if (evidence.of === of) evidence = { of, ...fetched };
  redrawSoon();
}

/**
 * @param {Exchange} exchange
 * @param {Evidence} evidence
 */
export function receipt(exchange, { receipt: file, verdict, error }) {
  const { exchange_id: id, caller, pruned, finish_time } = exchange;
  if (!finish_time) return [p("muted", "It is written when the exchange is final.")];
  const facts = Object.entries({
    "Request SHA-256": exchange.request_sha256,
    "Reply SHA-256": exchange.remote_assistant_sha256,
    "Receipt SHA-256": exchange.receipt_sha256,
    File: exchange.receipt_path,
  }).flatMap(([name, value]) =>
    value ? [h("dt", {}, name), h("dd", { class: "mono clip", title: value }, value)] : [],
  );
  const digests = h("dl", {}, ...facts);
  if (pruned) return [p("muted", "It was pruned with the texts. These digests remain."), digests];
  const view = () => dialog("Receipt", [h("pre", { class: "preview", tabindex: "0" }, file)]);
  const save = async () => {
    const name = `evidence-${id.replaceAll(":", "_")}.zip`;
    download(name, await blob("POST", "exchange/download", { id, caller }));
  };
  const tools = div(
    "row",
    button("Check again", () => check(exchange), { class: "small" }),
    file && button("View", view, { class: "small" }),
    button("Download", save, { class: "small", title: "All the evidence, for relay verify" }),
  );
  const unchecked = error ? `It could not be checked. ${explain(error)}` : "Checking…";
  return [verdict ? judged(verdict) : p("muted", ...prose(unchecked)), digests, tools];
}

/** @param {Verdict} verdict */
function judged({ fault, files, on_disk, time }) {
  const names = files
    .map((name) => (name.startsWith("receipt-") ? "the receipt" : name))
    .join(", ");
  const where = on_disk
    ? "as the coordinator has them and as they are on this machine's disk"
    : "as the coordinator sent them. The files on its own disk were not checked";
  const result = span(`pill ${fault ? "bad" : "good"}`, fault ? "Does not verify" : "Verified");
  return h(
    "div",
    { class: "stack", id: "verdict" },
    p("row", result, span("muted small", `at ${when(time)}`)),
    fault
      ? p("note bad", fault)
      : p("muted small", `Checked against their digests: ${names}, ${where}.`),
  );
}
