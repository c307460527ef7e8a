// The open draft. The server applies every edit, one at a time, and answers with the whole draft.
//
// An edit is never dropped in silence: it is stored, or waits for the console to come back, or is
// refused with a reason.

import { address, parameter, view } from "../address.js";
import { call, reasonOf } from "../api.js";
import { byId, h } from "../dom.js";
import { whenConsoleAnswers } from "../live.js";
import { notice } from "../notices.js";

const TYPING_PAUSE = 200;

/** @type {Draft} A draft is stored only once it is edited. */
export let draft = {
  id: "",
  revision: "",
  branched: false,
  catalog: null,
  history: null,
  basket: { pack_id: "", created_at: "", counter: 0, excerpts: [], memory: [], order: [] },
  question: "",
  preview: null,
};

/** @type {{ title: string, messages: Message[] }} The conversation on show. */
export const conversation = { title: "", messages: [] };

const question = /** @type {HTMLTextAreaElement} */ (byId("question"));
/** @type {(() => unknown)[]} */
const listeners = [];
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let pending = 0;
let isWaitingForConsole = false;
/** The question as last saved, in the form that the text area gives it. */
let savedQuestion = "";
let typingTimer = 0;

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
 * Edits the revision on show. If another window has moved the draft on, the server leaves that work
 * alone and answers with a new draft.
 * @param {object | (() => object)} change A function is called once earlier edits are in.
 */
export function edit(change) {
  return inTurn(async () => {
    await saveQuestion();
    await apply(change instanceof Function ? change() : change);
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
 * @returns {Promise<void>}
 */
async function apply(change) {
  const before = draft;
  try {
    /** @type {Draft} */
    const base = draft.id ? draft : await call("POST", "drafts");
    show(await call("PATCH", `drafts/${base.id}`, { revision: base.revision, edit: change }));
  } catch (error) {
    if (reasonOf(error) === "draft_missing") {
      await storeAgain();
      return apply("selections" in change ? { ...change, history: draft.history } : change);
    }
    if (reasonOf(error) !== "console_unreachable") throw error;
    isWaitingForConsole = true;
    showStatus();
    await whenConsoleAnswers();
    isWaitingForConsole = false;
    return apply(change);
  }
  if (!draft.branched) return;
  const other = h("a", { href: `?draft=${before.id}`, target: "_blank" }, "Open the other version");
  notice("warn", "Another window changed this draft, so your edit was saved as a new one. ", other);
}

/** Makes a new draft from what this window shows, by way of the format of a backup. */
async function storeAgain() {
  const { pack_id: packId, created_at: createdAt, excerpts, memory, ...rest } = draft.basket;
  const pack = { schemaVersion: "1", packId, createdAt, excerpts, memory, question: "" };
  const backup = {
    draftFormat: "context-relay-draft/v1",
    history: conversation,
    pack: excerpts.length > 0 ? pack : null,
    question: draft.question,
    selectionCounter: rest.counter,
    excerptOrder: rest.order,
    excerptSources: rest.sources,
  };
  show((await call("POST", "imports", new Blob([JSON.stringify(backup)]))).draft);
  notice("warn", "This draft was deleted in another window. It is saved anew, with your edit.");
}

/** @param {Draft} next */
function show(next) {
  draft = next;
  // The address of a draft means the selector, unless it names a view.
  const named = parameter("view") || (next.id ? view() !== "selector" : parameter("draft"));
  history.replaceState(null, "", address({ draft: next.id, view: named ? view() : null }));
  listeners.forEach((listener) => listener());
  showStatus();
}

/** @param {() => Promise<void>} work */
async function inTurn(work) {
  pending += 1;
  showStatus();
  const done = queue.then(work);
  queue = done.catch(() => {});
  try {
    await done;
  } finally {
    pending -= 1;
    showStatus();
  }
}

function unsaved() {
  return pending > 0 || question.value !== savedQuestion;
}

function showStatus() {
  const isSaving = !isWaitingForConsole && (pending > 0 || typingTimer);
  byId("saved").textContent = isSaving ? "Saving…" : unsaved() ? "Not saved" : draft.id && "Saved";
}

question.oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    typingTimer = 0;
    void settled();
  }, TYPING_PAUSE);
  showStatus();
};

addEventListener("beforeunload", (event) => {
  if (unsaved()) event.preventDefault();
});
