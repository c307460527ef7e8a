// What the page itself says, as opposed to what a message says.

import { is, isRendered, mentions, selectors, shown, textOf, within } from "./dom.js";
import { bodyOf } from "./markdown.js";

/** @import { Exchange, Notice, Thread } from "./types.d.ts" */

/**
 * The state that needs a person, if there is one.
 * @param {Thread} thread
 * @returns {Notice | null}
 */
export function noticeOn(thread) {
  const { exchanges } = thread;
  const { notice } = selectors;
  const history = exchanges.slice(0, -1).flatMap(({ containers }) => containers);
  const quoted = [...history, ...bodiesOf(exchanges.at(-1))];
  /** @param {string[]} list */
  const present = (list) => shown(document, list).filter((element) => !quoted.some((body) => body.contains(element)));

  // A conversation's title is the tab's too, and can be anything.
  const titled = exchanges.length === 0 && mentions(document.title, notice.challenge_title_words);
  if (titled || present(notice.challenge).length > 0) return "challenge";
  if (present(notice.login).length > 0) return "login";
  const dialogs = present(notice.dialog);
  const announced = [...dialogs, ...present(notice.alert)].map((element) => textOf(element)).join("\n");
  if (present(notice.rate_limit).length > 0 || mentions(announced, notice.rate_limit_words)) return "rate_limit";
  if (mentions(ownWords(document.body, quoted), notice.length_limit_words)) return "length_limit";
  if (present(notice.choice).length > 0) return "choice";
  if (consentAskedOn(thread) !== null) return "consent";
  return dialogs.length > 0 ? "dialog" : null;
}

/**
 * The words on the consent card that waits for an answer, if one does.
 * @param {Thread} thread
 */
export function consentAskedOn({ exchanges }) {
  const history = exchanges.slice(0, -1).flatMap(({ containers }) => containers);
  const card = shown(document, selectors.notice.consent).find((it) => !history.some((old) => old.contains(it)));
  return card ? bodyOf(card) : null;
}

/** @param {Exchange} exchange */
export function showsError(exchange) {
  const { alert, retry, error_words, passing_error_words } = selectors.notice;
  const prose = [...selectors.shell.prose, ...selectors.classic.prose];
  const flagged = exchange.containers.some(
    (container) =>
      shown(container, retry).length > 0 ||
      shown(container, alert).some((box) => !is(box, [".sr-only"]) && !within(box, prose) && textOf(box).trim() !== ""),
  );
  return flagged || says(exchange, [...error_words, ...passing_error_words]);
}

/**
 * Whether the page says, around an exchange's messages, one of `words`.
 * @param {Exchange} exchange
 * @param {string[]} words
 */
export function says(exchange, words) {
  const bodies = bodiesOf(exchange);
  return exchange.containers.some((container) => mentions(ownWords(container, bodies), words));
}

/** @param {Exchange | undefined} exchange */
function bodiesOf(exchange) {
  return (exchange?.parts ?? []).flatMap(({ bodies }) => bodies);
}

/**
 * The rendered text under `root` that neither the user nor the model wrote.
 * @param {Element} root
 * @param {Element[]} quoted
 */
function ownWords(root, quoted) {
  const written = [...selectors.shell.prose, ...selectors.classic.prose, "[contenteditable]", "textarea"];
  // A screenshot may well be called "Something went wrong".
  const named = [...selectors.message.file, ...selectors.upload.tile];
  const left = [...written, ...named, ...selectors.notice.elsewhere, ".sr-only", "script", "style", "svg"];
  const skipped = new Set(quoted);
  return skipped.has(root) ? "" : textOf(root, (element) => skipped.has(element) || is(element, left) || !isRendered(element));
}
