// The open conversation: searching it, and selecting from it.

import { button, byId, h, labelled, p, span } from "../dom.js";
import { count, literal, when } from "../format.js";
import { stepOf } from "../lists.js";
import { draft, edit, onChange } from "./draft.js";
import { choosePart, marked, selected } from "./passages.js";
import { Windowed } from "./windowed.js";

const MAX_HITS_MARKED = 200;

const list = byId("messages");
const search = /** @type {HTMLInputElement} */ (byId("search"));
const windowed = new Windowed(list, render);
/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();
/** @type {Message[]} */
let messages = [];
/** @type {string | null} */
let shownHistory = null;
/** @type {{ message: Message, number: number }[]} Those that match the search. */
let shown = [];
/** @type {RegExp | null} */
let pattern = null;

/**
 * @param {Message[]} conversation
 * @param {string | null} history
 */
export function showMessages(conversation, history) {
  shownHistory = history;
  messages = conversation;
  search.value = "";
  filter();
}

/**
 * Names the conversation on show, as an import may have opened another in the meantime.
 * @param {object[]} selections
 */
function selecting(selections) {
  return { op: "select", selections, history: shownHistory };
}

/** @param {Passage[]} passages */
function quote(passages) {
  return edit(selecting(passages));
}

/**
 * Where an excerpt's message stands in the open conversation, or -1.
 * @param {Excerpt} excerpt
 */
export function placeOf(excerpt) {
  return messages.findIndex((message) => isFrom(excerpt, message));
}

/**
 * Shows a message among its neighbours.
 * @param {number} place
 */
export function reveal(place) {
  if (pattern) showMessages(messages, shownHistory);
  focus(place, "center");
}

export function filter() {
  const wanted = (pattern = search.value.trim() ? literal(search.value.trim()) : null);
  shown = messages.map((message, at) => ({ message, number: at + 1 }));
  if (wanted) shown = shown.filter(({ message }) => message.text.search(wanted) >= 0);
  const all = count(messages.length, "message");
  byId("shown").textContent = wanted ? `${shown.length.toLocaleString("en")} of ${all}` : all;
  windowed.show(shown.map(({ message }) => 76 + message.text.length / 4));
  if (wanted && shown.length === 0) list.append(p("empty", "No message has those words."));
}

/**
 * @param {Excerpt} excerpt
 * @param {Message} message
 */
function isFrom(excerpt, message) {
  // An imported pack lists as a conversation of its quotes, under their own ids.
  if (excerpt.id === message.messageId) return true;
  return (
    excerpt.sourceLocalId.split("~")[0] === message.localId &&
    excerpt.sourceThreadId === message.threadId &&
    excerpt.sourceUri === message.sourceUri &&
    excerpt.sourceLength === message.text.length &&
    message.text.startsWith(excerpt.exactText, excerpt.range.start)
  );
}

/** @param {number} index */
function render(index) {
  const { message, number } = /** @type {(typeof shown)[number]} */ (shown[index]);
  const box = h("input", {
    type: "checkbox",
    tabindex: "-1",
    "aria-label": `Quote message ${number}, ${message.role}`,
  });
  const badges = span("row");
  const text = h("div", {
    class: "text",
    id: `text-${number}`,
    dir: "auto",
    "data-message": message.localId,
  });
  const tool = { class: "quiet small tool", tabindex: "-1" };
  const header = h(
    "header",
    {},
    labelled(box, span(`role ${message.role}`, message.role)),
    span("muted small clip", [`#${number}`, when(message.timestamp)].filter(Boolean).join(" · ")),
    badges,
    pattern && button("Show in context", () => reveal(number - 1), tool),
    button("Quote part", () => choosePart(message, quote), tool),
  );
  const article = h("article", { class: "message", "data-index": `${index}` }, header, text);
  const quotes = () => draft.basket.excerpts.filter((excerpt) => isFrom(excerpt, message));
  const whole = () => quotes().find((excerpt) => excerpt.exactText === message.text);

  /** @type {string | undefined} */
  let painted;
  const paint = () => {
    const own = quotes();
    box.checked = Boolean(whole());
    // Painting the text again would drop a selection being made in it.
    if (painted === (painted = own.map(({ id }) => id).join())) return;
    article.classList.toggle("chosen", box.checked);
    badges.replaceChildren(
      ...own.map(({ selectionOrder }) => span("badge", `Quote ${selectionOrder}`)),
    );
    const parts = own
      .filter((excerpt) => excerpt !== whole())
      .map(({ range }) => ({ ...range, kind: "quoted" }));
    text.replaceChildren(...marked(message.text, [...parts, ...hits(message.text)]));
  };
  box.setAttribute("aria-describedby", text.id);
  const toggle = () => {
    const excerpt = whole()?.id;
    return excerpt ? { op: "remove", excerpt } : selecting([{ message: message.localId }]);
  };
  box.onchange = () => edit(toggle).finally(paint);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || selected(list).length > 0) return;
    event.preventDefault();
    choosePart(message, quote);
  };
  painters.set(article, paint);
  paint();
  return article;
}

/** @param {string} text */
function hits(text) {
  const found = pattern ? [...text.matchAll(pattern)].slice(0, MAX_HITS_MARKED) : [];
  return found.map((hit) => ({ start: hit.index, end: hit.index + hit[0].length, kind: "hit" }));
}

/**
 * @param {number} index
 * @param {ScrollLogicalPosition} block
 */
function focus(index, block) {
  const article = windowed.item(Math.max(0, Math.min(index, shown.length - 1)));
  article?.querySelector("input")?.focus({ preventScroll: true });
  const fits = article && article.clientHeight < list.clientHeight;
  article?.scrollIntoView({ block: fits ? block : "start" });
}

function quoteSelection() {
  const selections = selected(list);
  getSelection()?.removeAllRanges();
  return selections.length > 0 && quote(selections);
}

list.onkeydown = (event) => {
  const step = stepOf(event);
  if (event.key === "Enter") return void quoteSelection();
  if (!step) return;
  event.preventDefault();
  const current = document.activeElement?.closest("article");
  const top = list.getBoundingClientRect().top;
  const first = [...list.querySelectorAll("article")].find(
    (article) => article.getBoundingClientRect().bottom > top,
  );
  const from = Number((current ?? first)?.dataset.index ?? 0);
  focus(from + (current || Math.abs(step) > 1 ? step : 0), "nearest");
};

search.addEventListener("keydown", (event) => {
  if (list.hidden || event.isComposing || (event.key !== "ArrowDown" && event.key !== "Enter"))
    return;
  event.preventDefault();
  focus(0, "nearest");
});

document.addEventListener("selectionchange", () => {
  const { length } = selected(list);
  byId("quote").hidden = length === 0;
  byId("quote").textContent = length === 1 ? "Quote the selection" : `Quote ${length} passages`;
});
// Pressing the button must not clear the selection that it is about.
byId("quote").onmousedown = (event) => event.preventDefault();
byId("quote").onclick = quoteSelection;

onChange(() => list.querySelectorAll("article").forEach((article) => painters.get(article)?.()));
