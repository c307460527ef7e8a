// The open conversation's turns, with the running reply.

import { link, toExchange } from "../address.js";
import { button, byId, div, h, p, prose, span } from "../dom.js";
import { pill } from "../exchanges/state.js";
import { dotted, sentences, words } from "../format.js";
import { absence } from "../lists.js";
import { redraw, watch } from "../live.js";
import { fill } from "../patch.js";
import { liveReply, reading } from "../reading.js";
import { drawLane } from "./lane.js";
import { hostOf, statusPill } from "./status.js";

const TURNS = 20;
const MOST_TURNS = 500;
/** A turn may hold several exchanges: its request, and steers. */
const EXCHANGES_PER_TURN = 2;

const scroller = byId("turns");
let shown = { name: "", turns: TURNS };

/**
 * @param {Binding} binding
 * @returns {{ isWorking: boolean, exchanges: Row[] }} Whether a turn is running, and the newest exchanges.
 */
export function drawThread(binding) {
  const { name, title, folder } = binding;
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  const follows = shown.name !== name || isAtEnd;
  if (shown.name !== name) shown = { name, turns: TURNS };
  const live = watch("conversation", { binding: name }, { turns: shown.turns });
  const limit = shown.turns * EXCHANGES_PER_TURN;
  const exchanges = watch("exchanges", { binding: name }, { limit }).data?.rows ?? [];
  const filters = { exchange: null, search: null, by: null, state: null, label: null };
  fill(
    byId("conversation-head"),
    link({ conversation: null }, { class: "back" }, "← All"),
    div(
      "heading",
      h("h2", { dir: "auto" }, title ? `${name}: ${title}` : name),
      p("muted small clip", dotted(hostOf(binding), folder)),
    ),
    statusPill(live),
    link({ view: "exchanges", binding: name, ...filters }, { class: "small" }, "Its exchanges"),
  );
  const queue = drawLane(binding, live.data, exchanges[0]);
  const running = queue.find((it) => it.state === "awaiting" && it.kind === "message");
  const read = live.data?.read;
  const nothing = live.data ? p("empty", "It has not been read yet.") : absence(live);
  fill(scroller, ...(read ? turns(read, [...queue, ...exchanges], running) : [nothing]));
  if (follows) scroller.scrollTop = scroller.scrollHeight;
  const isWorking = !live.outage && !live.data?.failure && read?.activity === "generating";
  return { isWorking, exchanges };
}

/**
 * @param {Read} read
 * @param {Row[]} exchanges
 * @param {Row | undefined} running
 */
function turns({ messages, cut_off, host_warning }, exchanges, running) {
  const written = running && liveReply(running);
  const request = messages.findIndex(({ id }) => written && id === running.remote_user_turn_id);
  // The live view has the running turn's text, and has it sooner than a read.
  const settled = messages.filter((it, at) => request < 0 || at <= request || it.role === "user");
  const hasEarlier = new Set(messages.map((it) => it.turn_id)).size >= shown.turns;
  const earlier = () => ((shown.turns = Math.min(shown.turns * 2, MOST_TURNS)), redraw());
  return [
    hasEarlier && shown.turns < MOST_TURNS && button("Show earlier turns", earlier),
    host_warning && p("muted small", ...prose(sentences({ detail: host_warning, remedy: "" }))),
    cut_off && p("note warn", "This read may lack messages."),
    messages.length === 0 && !written && p("empty", "This conversation has no messages yet."),
    ...settled.map((it) => message(it, exchanges)),
    written,
  ];
}

/**
 * @param {Turn} turn
 * @param {Row[]} exchanges
 */
function message(turn, exchanges) {
  const { id, role, commentary, synthetic, cut_off } = turn;
  const sent = exchanges.find((exchange) => exchange.message_ids.includes(id));
  const first = sent?.kind === "steer" ? "Steered" : sent?.wake_up_of ? "Woken" : "Relayed";
  const how = sent && sent.message_ids[0] !== id ? "Sent again" : first;
  const isInTrouble = sent && ["failed", "uncertain", "cancelled"].includes(sent.state);
  const marks = dotted(commentary && "commentary", cut_off && "cut off");
  const heading = [
    span(`role ${role}`, synthetic ? "Host" : words(role)),
    marks && span("muted small", marks),
    sent && link(toExchange(sent), { class: "small" }, `${how} by ${sent.caller}`),
    isInTrouble && pill(sent.state),
    isInTrouble && sent.reason !== sent.state && span("muted small", words(sent.reason)),
  ];
  return reading(id, heading, turn, role === "user" ? "asked" : "");
}
