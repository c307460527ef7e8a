// The shell layout: one container for each exchange.

import { h } from "preact";
import { sentFiles } from "./files.js";
import { markdown } from "./markdown.js";
import { inThread, replyError } from "./notices.js";
import { button, copyButton, embed, hasBar, mounted, source, userText, versions } from "./parts.js";
import { translate } from "./words.js";

/** @import { ComponentChild } from "preact" */
/** @import { Item, Turn, View } from "./types.d.ts" */

/**
 * @param {View} view
 * @param {ComponentChild} composer
 */
export function shellThread(view, composer) {
  const finished = view.turns.at(-1)?.look === "finished";
  const column = h(
    "div",
    null,
    h(
      "div",
      { "data-thread-find-target": "conversation" },
      mounted(view).turns.map((turn, position) => exchange(view, turn, position)),
      inThread(view),
    ),
    h("div", { "data-markdown-copy": "exclude" }, "This is a replica."),
    h(
      "div",
      { "data-thread-scroll-footer": "true" },
      h("span", { class: "sr-only", role: "status" }, finished && "Response complete"),
      h("span", { class: "sr-only", role: "alert" }, finished && "A new message is ready"),
      h("div", { "data-map-composer-conversation": view.domId }, composer),
    ),
  );
  return [
    h("main", { class: "home" }, h("h1", { class: "whitespace-pre-wrap" }, "What is on your mind?")),
    h("main", null, h("div", { "data-app-action-timeline-scroll": "" }, column)),
  ];
}

/**
 * @param {View} view
 * @param {Turn} turn
 * @param {number} position in the mounted window, so it shifts as the window does
 */
function exchange(view, turn, position) {
  const turnKey = turn.pending || (view.page.confirms_late && turn.look !== "finished") ? "pending-chatgpt-submit" : turn.id;
  const slot = `fallback-turn-${position}`;
  const state = turn.look === "finished" ? "complete" : "in_progress";
  const [opening, ...rest] = turn.items.map((item, n) => h("div", { key: item.id }, block(view, turn, item, `${slot}:${n}`)));
  const controls = [
    copyButton(view, "Copy", source(turn.items)),
    button(view, "other", "Rate response"),
    button(view, "retry", "Regenerate response"),
  ];
  const bar = h(
    "div",
    { class: "turn-action-controls" },
    versions(view, turn),
    // With the icons, their order has changed too.
    view.page.new_icons ? controls.toReversed() : controls,
  );
  const group = h(
    "div",
    { "data-talvt-turn-state": view.page.layout === "shell" ? state : undefined },
    h("div", null, opening, !turn.pending && progress(view, turn), rest, replyError(view, turn)),
    hasBar(view, turn) && bar,
  );
  return h(
    "div",
    { key: view.page.remounts ? turnKey : turn.id, "data-turn-key": turnKey },
    h("div", { "data-content-search-turn-key": slot }, group),
  );
}

/**
 * @param {View} view
 * @param {Turn} turn
 */
function progress(view, turn) {
  const thinking = view.page.model === "Pro" ? "Pro thinking" : "Thinking";
  const worked = view.page.model !== "Instant" || view.page.work_mode || turn.items.some(({ kind }) => kind === "activity");
  const header =
    turn.look === "busy"
      ? [h("span", null, translate(view.page, thinking)), view.page.model === "Pro" && button(view, "other", "", { text: "Answer now" })]
      : worked && h("span", null, translate(view.page, "Worked for 3s"));
  return h(
    "div",
    { "data-response-starting": turn.look === "busy" && turn.items.length === 1 ? "" : undefined },
    h("span", { hidden: true, "data-chatgpt-agent-turn-start": "" }),
    h("div", { class: "group/activity-header" }, header),
  );
}

/**
 * @param {View} view
 * @param {Turn} turn
 * @param {Item} item
 * @param {string} unit
 * @returns {ComponentChild}
 */
function block(view, turn, item, unit) {
  const prose = (/** @type {string | undefined} */ tone) =>
    h(
      "div",
      {
        "data-markdown-text-style": "assistant-message",
        "data-markdown-text-tone": tone,
        "data-markdown-animated": turn.look === "busy" && item === turn.items.at(-1) ? "" : undefined,
      },
      markdown(view, item.text),
    );
  const work = view.page.work_mode;
  switch (item.kind) {
    case "user":
      return user(view, item, `${unit}:user`);
    case "commentary":
    case "activity": {
      const log = { "data-local-conversation-item-target-ids": work ? item.id : undefined };
      return h("div", log, prose(item.kind === "commentary" ? "primary" : "tertiary"));
    }
    case "answer":
      return h(
        "div",
        {
          "data-content-search-unit-key": `${unit}:assistant`,
          "data-chatgpt-search-unit-key": `${unit}:assistant`,
          "data-chatgpt-search-message-ids": `${item.id} ${item.id}`,
          "data-local-conversation-final-assistant": work ? "true" : undefined,
        },
        h("h4", { class: "sr-only", "data-conversation-role": "assistant" }, "ChatGPT said:"),
        h(
          "div",
          { "data-chatgpt-selection-conversation-id": view.domId, "data-chatgpt-selection-message-id": item.id },
          prose(undefined),
        ),
      );
    default:
      return h("div", { "data-chatgpt-search-message-ids": item.kind === "image" ? item.id : undefined }, embed(view, item));
  }
}

/**
 * @param {View} view
 * @param {Item} item
 * @param {string} unitKey
 */
function user(view, item, unitKey) {
  const { folded, body } = userText(view, item.text);
  const more = { text: "Show more", attributes: { "aria-expanded": "false", "data-thread-find-skip": "true" } };
  const bubble = h(
    "div",
    { "data-user-message-bubble": "true" },
    h("div", { class: folded ? "collapsed" : undefined }, body),
    folded && [h("span", { "aria-hidden": "true" }, "…"), button(view, "other", "", more)],
  );
  const bar = h(
    "div",
    { class: "turn-action-controls" },
    copyButton(view, "Copy message", item.text),
    button(view, "other", "Edit message"),
  );
  return [
    h("h4", { class: "sr-only" }, "You said:"),
    h(
      "div",
      { "data-chatgpt-search-unit-key": unitKey, "data-chatgpt-search-message-ids": item.id },
      h("div", { "data-content-search-unit-key": unitKey }, sentFiles(view, item.id), bubble, view.page.action_bar && bar),
    ),
  ];
}
