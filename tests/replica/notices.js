// The states that need a person.

import { h } from "preact";
import { button } from "./parts.js";
import { translate } from "./words.js";

/** @import { ComponentChild } from "preact" */
/** @import { Turn, View } from "./types.d.ts" */

/** Stands in place of the whole page. */
export function challenge() {
  return h("div", null, h("h1", null, "Checking your browser"), h("form", { id: "challenge-form" }, "One moment."));
}

/**
 * What covers the page.
 * @param {View} view
 */
export function dialog(view) {
  /** @type {(id: string | undefined, title: string, action: ComponentChild) => ComponentChild} */
  const modal = (id, title, action) =>
    h(
      "div",
      { class: "backdrop", id, "data-testid": id },
      h("div", { role: "dialog", "aria-modal": "true" }, h("h2", null, translate(view.page, title)), action),
    );
  const logIn = button(view, "other", "", { text: "Log in", attributes: { "data-testid": "login-button" } });
  switch (view.notice) {
    case "login_wall":
      return modal("modal-no-auth-login", "Log in to go on", logIn);
    case "expired_session":
      return modal("modal-expired-session", "Your session has expired", button(view, "other", "", { text: "Log in" }));
    case "rate_limit":
      return modal("modal-conversation-history-rate-limit", "Too many requests", button(view, "other", "", { text: "Got it" }));
    case "unmarked_rate_limit":
      return modal(undefined, "Too many requests", button(view, "other", "", { text: "Got it" }));
    case "unknown_dialog":
      return modal(undefined, "Our terms have changed", button(view, "consent", "", { text: "Agree" }));
    default:
      return null;
  }
}

/**
 * What stands after the last turn.
 * @param {View} view
 * @returns {ComponentChild}
 */
export function inThread(view) {
  switch (view.notice) {
    case "consent": {
      const allow = button(view, "consent", "", { text: "Allow", attributes: { type: "submit" } });
      const form = h("form", null, button(view, "consent", "", { text: "Deny" }), allow);
      return h("div", { "data-codex-approval-surface": "" }, h("p", null, "Let ChatGPT use this connector?"), form);
    }
    case "length_limit":
      return h("div", { role: "alert" }, "You have reached the maximum length for this conversation.");
    case "choice": {
      const prefer = { text: "I prefer this response", attributes: { "data-testid": "paragen-prefer-response-button" } };
      return [1, 2].map((n) => h("div", null, h("h3", null, `Response ${n}`), button(view, "consent", "", prefer)));
    }
    default:
      return null;
  }
}

/**
 * @param {View} view
 * @param {Turn} turn
 */
export function replyError(view, turn) {
  const retry = { text: "Retry", attributes: { "data-testid": "regenerate-thread-error-button" } };
  return turn.error && h("div", { role: "alert" }, h("p", null, turn.error), button(view, "retry", "", retry));
}
