// What happened to an exchange, in order, and what it is waiting for.

import { h, p, prose, span } from "../dom.js";
import { count, when, words } from "../format.js";
import { TONES } from "./state.js";

/** @typedef {{ time: string | null, title: string, notes?: (string | false | null | undefined)[], carrier?: string, tone?: string }} Step */

/** @type {Record<string, string>} */
const OBSERVED = {
  boundary: "Boundary frozen",
  request_seen: "Request seen",
  reply_bound: "Reply bound",
};

/** @param {Topics["exchange"]} detail */
export function timeline({ exchange, related }) {
  const steers = related.map(({ row }) => row);
  const evidence = exchange.transport_evidence;
  const grade = evidence?.match_grade && `Matched by ${words(evidence.match_grade).toLowerCase()}`;
  /** @type {Step[]} */
  const between = [
    ...(evidence?.observations ?? []).map(({ observe_time, outcome, carrier, agent_reported }) => ({
      time: observe_time,
      title: OBSERVED[outcome] ?? words(outcome),
      notes: [outcome === "request_seen" && grade, agent_reported && "Reported by an agent"],
      carrier,
      tone: outcome in OBSERVED ? "" : "warn",
    })),
    ...(evidence?.attempts ?? []).map(attempt),
    ...(evidence?.steers ?? []).map(({ exchange_id, caller }) => {
      const steer = steers.find(
        (each) => each.exchange_id === exchange_id && each.caller === caller,
      );
      const notes = [words(steer?.steer_reason ?? ""), exchange_id];
      return { time: steer?.create_time ?? null, title: `Steered by ${caller}`, notes };
    }),
    ...exchange.cleanup_evidence.map(({ release_time, released, proof, carrier }) => ({
      time: release_time,
      title: released ? "Released" : "Release not proved",
      notes: [proof],
      carrier,
      tone: released ? "" : "warn",
    })),
  ];
  // Times are all in one form, so they sort as text; one that is unknown goes last.
  /** @type {(a: Step, b: Step) => number} */
  const isLater = (a, b) => Number((a.time ?? "~") > (b.time ?? "~"));
  between.sort((a, b) => isLater(a, b) - isLater(b, a));
  const frozen = { time: exchange.create_time, title: "Request frozen" };
  return h("ol", { class: "timeline" }, ...[frozen, ...between, last(exchange)].map(item));
}

/**
 * @param {Attempt} attempt
 * @param {number} at
 * @returns {Step}
 */
function attempt({ start_time, carrier, outcome, reason, proof, resend, adopted }, at) {
  const name = adopted ? "Another sender's attempt" : resend ? "Resend" : `Attempt ${at + 1}`;
  return {
    time: start_time,
    title: `${name}: ${words(outcome ?? "under way").toLowerCase()}`,
    notes: [words(reason), proof],
    carrier,
    tone: outcome === "acknowledged" ? "" : "warn",
  };
}

/**
 * @param {Exchange} exchange
 * @returns {Step}
 */
function last({ state, reason, finish_time, waiting, blocked_by }) {
  const why = reason !== state && words(reason);
  if (finish_time)
    return { time: finish_time, title: words(state), notes: [why], tone: TONES[state] };
  const guess = waiting?.estimate;
  const basis = guess?.samples ? `from ${count(guess.samples, "earlier exchange")}` : "a guess";
  const notes = [
    why,
    blocked_by && `Behind ${blocked_by}`,
    waiting?.observe_time &&
      `Last read ${when(waiting.observe_time)}: ${waiting.activity ?? "unknown"}`,
    waiting?.next_check_time &&
      `Next read ${when(waiting.next_check_time)}: ${waiting.next_check_reason}`,
    guess &&
      `Reply expected ${when(guess.expect_time)} (${when(guess.early_time)} to ${when(guess.late_time)}, ${basis})`,
  ];
  return { time: null, title: "Waiting", notes, tone: TONES[state] ?? "live" };
}

/** @param {Step} step */
function item({ time, title, notes = [], carrier, tone = "" }) {
  const heading = h("p", {}, h("strong", {}, title), carrier && span("pill plain", carrier));
  const lines = notes.map((note) => note && p("muted small", ...prose(note)));
  const body = h("div", {}, heading, ...lines);
  return h("li", { "data-tone": tone }, span("muted small", when(time)), body);
}
