// The classic layout: one container for the user's turn and one for the assistant's.

import { h } from "preact";
import { sentFiles } from "./files.js";
import { markdown } from "./markdown.js";
import { inThread, replyError } from "./notices.js";
import { button, copyButton, embed, hasBar, mounted, source, userText, versions } from "./parts.js";

/** @import { ComponentChild } from "preact" */
/** @import { Item, Turn, View } from "./types.d.ts" */
/** @typedef {{ id: string, role: string, content: ComponentChild }} Row */

const COPY = { "data-testid": "copy-turn-action-button" };

/**
 * @param {View} view
 * @param {ComponentChild} composer
 */
export function classicThread(view, composer) {
  const { turns, skipped } = mounted(view);
  const articles = view.page.layout === "classic_articles";
  const container = (/** @type {Row} */ { id, role, content }, /** @type {number} */ position) =>
    h(
      articles ? "article" : "section",
      {
        key: id,
        "data-testid": `conversation-turn-${position + 1}`,
        "data-turn": articles ? undefined : role,
        "data-turn-id": articles ? undefined : id,
      },
      h("h4", { class: "sr-only" }, role === "user" ? "You said:" : "ChatGPT said:"),
      content,
    );
  // Only the nearest unmounted turn leaves an empty box behind.
  const box = { "data-turn-id-container": view.turns[skipped - 1]?.id, "data-is-intersecting": "false" };
  const switcher = { text: view.page.model, attributes: { "data-testid": "model-switcher-dropdown-button" } };
  return h(
    "main",
    { id: "main" },
    h(
      "div",
      { id: "thread" },
      h("header", null, button(view, "other", "", switcher)),
      h("div", null, skipped > 0 && h("div", box), turns.flatMap((turn) => rows(view, turn)).map(container)),
      inThread(view),
      h("div", { id: "thread-bottom" }, composer),
    ),
  );
}

/**
 * Each user message of a turn, followed by what the assistant wrote before the next one.
 * @param {View} view
 * @param {Turn} turn
 * @returns {Row[]}
 */
function rows(view, turn) {
  const starts = turn.items.flatMap((item, n) => (item.kind === "user" ? [n] : []));
  return starts.flatMap((start, n) => {
    const [asked, ...items] = /** @type {[Item, ...Item[]]} */ (turn.items.slice(start, starts[n + 1]));
    const last = n === starts.length - 1;
    const question = { id: asked.id, role: "user", content: user(view, asked) };
    if (!last && items.length === 0) return [question];
    // The assistant's turn id is not the id of any message.
    const id = [...asked.id.slice(0, 8)].reverse().join("") + asked.id.slice(8);
    return [question, { id, role: "assistant", content: reply(view, turn, items, last) }];
  });
}

/**
 * @param {View} view
 * @param {Item} item
 */
function user(view, item) {
  const { folded, body } = userText(view, item.text);
  const toggle = { text: "Show more", attributes: { "data-testid": "collapsible-user-message-toggle" } };
  const content = folded
    ? [h("div", { class: "collapsed", "data-testid": "collapsible-user-message-content" }, body), button(view, "other", "", toggle)]
    : body;
  return [
    h("div", { "data-message-author-role": "user", "data-message-id": item.id }, sentFiles(view, item.id), content),
    h("div", { role: "group" }, copyButton(view, "Copy message", item.text, COPY), button(view, "other", "Edit message")),
  ];
}

/**
 * @param {View} view
 * @param {Turn} turn
 * @param {Item[]} items
 * @param {boolean} last whether the turn ends with these
 */
function reply(view, turn, items, last) {
  const busy = last && turn.look === "busy";
  const message = (/** @type {string} */ id, /** @type {ComponentChild} */ content) =>
    h(
      "div",
      {
        key: id,
        "data-message-author-role": "assistant",
        "data-message-id": id,
        "data-message-model-slug": `gpt-5-${view.page.model.toLowerCase()}`,
      },
      content,
    );
  const blocks = items.map((item) => {
    const live = busy && item === items.at(-1);
    if (item.kind === "activity") return h("span", { class: live ? "loading-shimmer" : undefined }, item.text);
    if (item.kind !== "answer" && item.kind !== "commentary") return embed(view, item);
    const classes = live ? "markdown prose streaming-animation" : "markdown prose";
    return message(item.id, h("div", { class: classes }, markdown(view, item.text)));
  });
  const placeholder = message(`request-placeholder-${view.id}-0`, h("div", { class: "markdown result-streaming" }));
  const bar = h(
    "div",
    { role: "group" },
    versions(view, turn),
    copyButton(view, "Copy response", source(items), COPY),
    button(view, "other", "Good response", { attributes: { "data-testid": "good-response-turn-action-button" } }),
    button(view, "retry", "Regenerate response"),
  );
  return [
    h("div", null, busy && items.length === 0 ? placeholder : blocks),
    last && replyError(view, turn),
    last && hasBar(view, turn) && bar,
  ];
}
