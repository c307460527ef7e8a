// The open draft. The server applies every edit, one at a time, and answers with the whole draft.

import { call, Refusal } from "./api.js";
import { address, banner, byId, h } from "./dom.js";

const TYPING_PAUSE = 200;
const RETRY_PAUSE = 2000;

/** @type {Draft} A draft is stored only once it is edited. */
export let draft = {
  id: "",
  revision: "",
  branched: false,
  catalog: null,
  history: null,
  basket: { excerpts: [], memory: [], order: [] },
  question: "",
  preview: null,
};

const question = /** @type {HTMLTextAreaElement} */ (byId("question"));
/** @type {(() => unknown)[]} */
const listeners = [];
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let pending = 0;
/** The question as last saved, in the form that the text area gives it. */
let savedQuestion = "";
let typingTimer = 0;
let retryTimer = 0;

/** @param {() => unknown} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/**
 * Shows another draft.
 * @param {Draft} next
 */
export function adopt(next) {
  question.value = next.question;
  savedQuestion = question.value;
  show(next);
}

/**
 * Edits the revision on show, or the one named. If another window has moved the draft on, the
 * server leaves that work alone and answers with a new draft.
 * @param {object | (() => object)} change A function is called once earlier edits are in.
 * @param {string} [revision]
 */
export function edit(change, revision) {
  return inTurn(async () => {
    await saveQuestion();
    await apply(change instanceof Function ? change() : change, revision);
  });
}

/** The draft, once everything typed or clicked so far is in it. */
export async function settled() {
  await inTurn(saveQuestion);
  return draft;
}

async function saveQuestion() {
  const text = question.value;
  if (text === savedQuestion) return;
  await apply({ op: "question", text: text.toWellFormed() });
  savedQuestion = text;
}

/**
 * @param {object} change
 * @param {string} [revision]
 */
async function apply(change, revision) {
  /** @type {Draft} */
  const base = draft.id ? draft : await call("POST", "drafts");
  show(
    await call("PATCH", `drafts/${base.id}`, { revision: revision ?? base.revision, edit: change }),
  );
  if (byId("banner").classList.contains("bad")) byId("banner").hidden = true;
  if (!draft.branched) return;
  const other = h("a", { href: `?draft=${base.id}`, target: "_blank" }, "Open the other version");
  banner(
    "warn",
    "Another window changed this draft, so your edit was saved as a new draft. Both are kept. ",
    other,
  );
}

/** @param {Draft} next */
function show(next) {
  draft = next;
  history.replaceState(null, "", address({ draft: next.id || null }));
  listeners.forEach((listener) => listener());
  showStatus();
}

/** @param {() => Promise<void>} work */
function inTurn(work) {
  pending += 1;
  showStatus();
  const done = queue.then(work).finally(() => {
    pending -= 1;
    showStatus();
  });
  queue = done.catch(() => {});
  return done;
}

function unsaved() {
  return pending > 0 || question.value !== savedQuestion;
}

function showStatus() {
  const status =
    pending > 0 || typingTimer ? "Saving…" : unsaved() ? "Not saved" : draft.id && "Saved";
  byId("saved").textContent = status;
}

/** What was typed while the console was away is saved as soon as it is back. */
async function saveTyping() {
  try {
    await settled();
  } catch (error) {
    clearTimeout(retryTimer);
    if (error instanceof Refusal && error.reason === "console_unreachable")
      retryTimer = setTimeout(saveTyping, RETRY_PAUSE);
    throw error;
  }
}

question.oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    typingTimer = 0;
    void saveTyping();
  }, TYPING_PAUSE);
  showStatus();
};

addEventListener("beforeunload", (event) => {
  if (unsaved()) event.preventDefault();
});
