// The Conversations view: the bindings, and one of them opened.

import { link, parameter } from "../address.js";
import { byId, div, h, p, prose, span } from "../dom.js";
import { dotted } from "../format.js";
import { absence, makeOneStop } from "../lists.js";
import { watch } from "../live.js";
import { fill } from "../patch.js";
import { drawComposer } from "./composer.js";
import { hostOf, statusPill } from "./status.js";
import { drawThread } from "./thread.js";

/** Each status takes a read of its host every few seconds. */
const MOST_WATCHED = 50;

export function drawConversations() {
  const [bindings, name] = [watch("bindings"), parameter("conversation")];
  const open = bindings.data?.find((binding) => binding.name === name);
  const isStopped = bindings.outage?.failure.reason === "not_running";
  const isNew = bindings.data ? bindings.data.length === 0 : isStopped;
  byId("conversations").dataset.pane = isNew ? "only" : name ? "detail" : "listing";
  const entries = bindings.data?.map((binding, at) => entry(binding, at, binding === open));
  fill(byId("bindings"), ...(entries ?? [absence(bindings)]));
  makeOneStop(byId("bindings"));

  byId("conversation").hidden = !open;
  byId("no-conversation").hidden = Boolean(open);
  if (open) drawComposer(open, drawThread(open));
  else fill(byId("no-conversation"), ...(isNew ? howToBind() : [hint(bindings.data && name)]));
  return name;
}

/**
 * @param {Binding} binding
 * @param {number} at
 * @param {boolean} isOpen
 */
function entry(binding, at, isOpen) {
  const { name, title, folder } = binding;
  const isWatched = at < MOST_WATCHED || isOpen;
  return link(
    { conversation: name },
    { class: "entry", "data-key": name, "aria-current": `${isOpen}` },
    h("strong", { class: "clip" }, name),
    isWatched ? statusPill(watch("conversation", { binding: name, turns: 0 })) : span(""),
    title && h("span", { class: "clip whole", dir: "auto" }, title),
    span("muted small clip whole", dotted(hostOf(binding), folder)),
  );
}

/** @param {string | null} unknown */
function hint(unknown) {
  if (!unknown) return p("", "Choose a conversation to read it, ask it or steer it.");
  const all = link({ conversation: null }, {}, "All conversations");
  return div("stack", p("", `There is no binding “${unknown}” that you may read.`), all);
}

function howToBind() {
  const step = (/** @type {string} */ text) => h("li", {}, ...prose(text));
  return [
    h("h2", {}, "Bind a conversation to begin"),
    h(
      "ol",
      { class: "steps" },
      step("In the agent's own interface, type `!relay bind reviewer --here --allow-send`."),
      step("Or, in any shell: `relay bind reviewer TARGET --allow-send`."),
      step("`relay bind --help` shows where each host has its TARGET."),
    ),
    p("", "It then appears here. Relay never creates, lists or guesses a conversation by itself."),
  ];
}
