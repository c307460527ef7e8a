// A text from a conversation, in a frame that says whose it is.

import { button, div, h, p, span } from "./dom.js";
import { redraw, watch } from "./live.js";
import { markdown } from "./markdown.js";
import { copy } from "./notices.js";
import { lazy } from "./patch.js";

/** @type {Set<string>} The texts that the user has asked to see as they are. */
const shownExactly = new Set();

/**
 * @param {string} key Tells it from other texts.
 * @param {import("./dom.js").Child[]} heading
 * @param {Rendered} content Without steps, it is shown as it is.
 */
export function reading(key, heading, content, classes = "") {
  const isExact = shownExactly.has(key);
  const toggle = () => (shownExactly.delete(key) || shownExactly.add(key), redraw());
  const tool = { class: "quiet small" };
  const header = h(
    "header",
    {},
    div("row grow", ...heading),
    content.steps && button("Exact text", toggle, { ...tool, "aria-pressed": `${isExact}` }),
    button("Copy", () => copy(content.text), tool),
  );
  const text = body(isExact ? { text: content.text } : content);
  return h("article", { class: `reading ${classes}`, "data-key": key }, header, text);
}

/**
 * The reply to an exchange as it is written, if any of it is there.
 * @param {{ exchange_id: string, caller: string }} exchange
 */
export function liveReply({ exchange_id: id, caller }) {
  const { data: parts, outage } = watch("reply", { id, caller });
  if (!parts?.length) return null;
  const state = span(`pill ${outage ? "plain" : "live"}`, outage ? "Cut off" : "Being written");
  const header = h("header", {}, div("row", span("role assistant", "Assistant"), state));
  const shown = parts.map((part) => (part.is_tool ? p("tool mono clip", part.text) : body(part)));
  return h("article", { class: "reading", id: "live" }, header, ...shown);
}

/** @param {Rendered} content */
function body({ text, steps }) {
  const attributes = { class: steps ? "markdown" : "text", dir: "auto" };
  return lazy(attributes, text, () => (steps ? markdown(steps) : [text]));
}
