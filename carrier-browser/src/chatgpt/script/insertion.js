// Our text in the composer: putting it there, noting who touches it, and taking it back.

import { editorText, findComposer, hasDraft, isLiteral, noteIdleSlot, sendButton, setEditorText, showsStop } from "./composer.js";
import { noteSend } from "./held.js";
import { readThread, whereabouts } from "./thread.js";

/** @import { Composer, Place, Thread } from "./types.d.ts" */

/**
 * @typedef {object} Insertion
 * @property {string} attempt
 * @property {Composer} composer
 * @property {string} text
 * @property {number} at
 * @property {Set<string>} earlier the ids of the messages before it
 * @property {AbortController} listening
 * @property {boolean} typed whether a person has since typed in the editor
 * @property {boolean} submitted whether anyone has since submitted it
 */

/**
 * It outlives a carrier that dies, so that the next one can tell our text from a draft. It does
 * not outlive the page.
 * @type {Insertion | null}
 */
export let insertion = null;

/** @param {Thread} thread */
const messageIds = ({ exchanges }) => exchanges.flatMap(({ parts }) => parts.map(({ id }) => id));

/**
 * An editor may show a run of spaces as no-break spaces, and the page trims the edges anyway.
 * @param {string} shownText
 * @param {string} text
 */
export function readsAs(shownText, text) {
  const [got, wanted] = [shownText.trim(), text.trim()];
  if (got.length !== wanted.length) return false;
  for (let n = 0; n < got.length; n += 1) {
    if (got[n] !== wanted[n] && !(got[n] === "\u00a0" && wanted[n] === " ")) return false;
  }
  return true;
}

/**
 * @param {Event} event
 * @param {Composer} composer
 */
function submits(event, composer) {
  const path = event.composedPath();
  const entered = event instanceof KeyboardEvent && event.key === "Enter" && !event.shiftKey;
  const clicked = event.type === "click" && path.some((node) => node === sendButton(composer));
  return path.includes(composer.form) && (entered || clicked || event.type === "submit");
}

/** @param {Place & { attempt: string, text: string }} call */
export async function insert({ attempt, text, ...place }) {
  await withdraw();
  const thread = readThread();
  if (whereabouts(place, thread) !== "here") return "elsewhere";
  const composer = findComposer();
  if (!composer) return "no_composer";
  if (hasDraft(composer)) return "draft";

  const newest = thread.exchanges.at(-1);
  if (newest?.finished && !newest.busy && !showsStop()) noteIdleSlot(composer);
  const listening = new AbortController();
  const earlier = new Set(messageIds(thread));
  noteSend(earlier);
  const made = { attempt, composer, text, at: performance.now(), earlier, listening, typed: false, submitted: false };
  /** @param {Event} event */
  const note = (event) => {
    made.typed ||= ["beforeinput", "paste"].includes(event.type) && event.composedPath().includes(composer.form);
    // The page may have made a new composer meanwhile, and carried the text over.
    made.submitted ||= [composer, findComposer()].some((box) => box !== null && submits(event, box));
  };
  for (const type of ["beforeinput", "paste", "keydown", "click", "submit"]) {
    addEventListener(type, note, { capture: true, signal: listening.signal });
  }
  insertion = made;
  setEditorText(composer, text);
  // ProseMirror takes a single new line for typing and drops its mark. Given the same text again,
  // it takes the mark.
  await Promise.resolve();
  if (!isLiteral(composer)) setEditorText(composer, text);
  // A long text has kept the editor busy until now.
  made.at = performance.now();
  return "inserted";
}

/**
 * What someone added to our text in one place, or null if the text is no longer whole.
 * @param {string} shownText
 * @param {string} text
 */
export function besidesOurs(shownText, text) {
  const soft = (/** @type {string} */ hard) => hard.replaceAll("\u00a0", " ");
  const [got, ours] = [soft(shownText), soft(text)];
  for (const whole of [ours, ours.trim()]) {
    const at = got.indexOf(whole);
    if (at >= 0) return shownText.slice(0, at) + shownText.slice(at + whole.length);
  }
  let same = 0;
  while (same < ours.length && got[same] === ours[same]) same += 1;
  const added = got.length - ours.length;
  return added > 0 && got.endsWith(ours.slice(same)) ? shownText.slice(same, same + added) : null;
}

/** Removes our text from the editor, and nobody else's. It can speak only for the attempt that it names. */
export async function withdraw() {
  if (!insertion) return { attempt: null, removed: true, submitted: false };
  const { attempt, composer, text, typed, submitted, listening } = insertion;
  insertion = null;
  listening.abort();
  // A send empties the editor, also one made in a way that we do not listen for.
  const emptied = editorText(composer.editor) === "";
  let removed = true;
  // The page may have made a new editor meanwhile, and carried the text over.
  const current = findComposer();
  for (const box of current && current.editor !== composer.editor ? [composer, current] : [composer]) {
    const shownText = editorText(box.editor);
    // What a person typed after the send is theirs, even if it is the same again.
    if (shownText === "" || (submitted && typed)) continue;
    const untouched = box === composer && !typed && !submitted;
    let rest = readsAs(shownText, text) ? "" : null;
    // Once it was submitted, or in another editor, anything but our very text is a person's.
    if (box === composer && !submitted) rest ??= besidesOurs(shownText, text) ?? (untouched ? "" : null);
    if (rest === null) {
      removed &&= submitted || box !== composer;
      continue;
    }
    setEditorText(box, rest);
    // The editor takes the change, or undoes it, in a microtask that is already queued.
    await Promise.resolve();
    removed &&= readsAs(editorText(box.editor), rest);
  }
  return { attempt, removed, submitted: submitted || emptied };
}
