// What stands between a conversation and its next message: obstacles, the queue, and checkpoints.

import { link, toExchange } from "../address.js";
import { byId, div, h, p, prose, span } from "../dom.js";
import { pill } from "../exchanges/state.js";
import { count, dotted, sentences, when, words } from "../format.js";
import { watch } from "../live.js";
import { fill } from "../patch.js";
import { reading } from "../reading.js";

const MOST_QUEUED = 1000;
const MOST_LISTED = 20;

/**
 * @param {Binding} binding
 * @param {Topics["conversation"] | null} conversation
 * @param {Row | undefined} newest
 * @returns {Row[]} The unfinished exchanges that the caller may see, oldest first.
 */
export function drawLane({ name: binding }, conversation, newest) {
  const unfinished = watch("exchanges", { binding, state: "unfinished", limit: MOST_QUEUED });
  const queue = unfinished.data?.rows.toReversed() ?? [];
  const lane = watch("lane", { binding }).data;
  fill(
    byId("lane"),
    conversation && obstacle(conversation),
    newest?.state === "failed" && failure(newest),
    lane && listed(queue, lane.lock),
    lane?.schedule && checkpoints(lane.schedule),
  );
  return queue;
}

/** @param {Topics["conversation"]} conversation */
function obstacle({ read, failure }) {
  /** @type {(title: string, text: string) => HTMLElement} */
  const note = (title, text) =>
    h(
      "p",
      { class: "note warn", id: "obstacle" },
      span("", h("strong", {}, title), ...prose(text)),
    );
  const stale = read ? " The turns above are the last that were read." : "";
  if (failure) return note("It cannot be read. ", sentences(failure) + stale);
  if (read?.pending_prompt) return note("It asks, in its own interface: ", read.pending_prompt);
  return read?.reason ? note("A send would be held up: ", read.detail || words(read.reason)) : null;
}

/** @param {Row} exchange */
function failure(exchange) {
  const what = exchange.kind === "steer" ? "steer" : "request";
  const fate = exchange.delivery === "not_sent" ? "was not sent" : "failed";
  const title = link(toExchange(exchange), {}, `The last ${what} ${fate}`);
  const why = prose(sentences({ ...exchange, detail: exchange.detail || words(exchange.reason) }));
  return h("p", { class: "note bad", id: "failure" }, span("", title, ". ", ...why));
}

/**
 * @param {Row[]} queue
 * @param {LaneLock} lock
 */
function listed(queue, lock) {
  if (queue.length === 0 && !lock.held) return null;
  const holds = (/** @type {Row} */ it) =>
    it.exchange_id === lock.exchange_id && it.caller === lock.caller;
  const rows = queue.slice(0, MOST_LISTED).map((exchange) => {
    const why = exchange.reason !== exchange.state && words(exchange.reason);
    const blocks = holds(exchange) && lock.waiting > 0 && `holds up ${lock.waiting}`;
    return h(
      "li",
      { class: "line", "data-key": `${exchange.caller} ${exchange.exchange_id}` },
      pill(exchange.state),
      link(toExchange(exchange), { class: "grow clip", dir: "auto" }, exchange.preview?.request),
      span("muted small clip", dotted(why, blocks, exchange.caller)),
    );
  });
  const foreign = `An exchange of ${lock.caller} holds the lane, and is ${lock.state}.`;
  const stuck = queue.find((exchange) => exchange.state === "uncertain");
  return h(
    "div",
    { id: "queue", class: "stack" },
    h("h3", {}, "Queue"),
    lock.held && !queue.some(holds) && p("small", foreign),
    h("ol", { class: "stack" }, ...rows),
    queue.length > MOST_LISTED && p("muted small", `And ${queue.length - MOST_LISTED} more.`),
    stuck &&
      p("note warn", span("", "Nothing else is sent meanwhile. ", ...prose(sentences(stuck)))),
  );
}

/** @param {Schedule} schedule */
function checkpoints({ state, caller, next_due_time, checkpoints: all }) {
  const due = state === "running" && next_due_time && `next at ${when(next_due_time)}`;
  const reports = all.toReversed().map((checkpoint) => {
    const { number, send_time, report, report_complete, pruned } = checkpoint;
    const none = pruned
      ? "The report was pruned."
      : report_complete
        ? "No report came."
        : "No report yet.";
    const title = link(toExchange({ ...checkpoint, caller }), {}, `Checkpoint ${number}`);
    const heading = [
      title,
      span("muted small", dotted(when(send_time), !report_complete && "so far")),
    ];
    const texts = report.map((message) => reading(`${number} ${message.id}`, heading, message));
    return texts.length > 0 ? div("stack", ...texts) : div("row", title, span("muted", none));
  });
  const summary = dotted(`Checkpoints: ${state}`, count(all.length, "report"), due);
  return h("details", { id: "checkpoints" }, h("summary", {}, summary), div("stack", ...reports));
}
