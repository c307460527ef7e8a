// Our request in the composer: putting it there, noting who touches it, and taking it back.
//
// Files go in first. The text follows once they are uploaded, so that nobody can send it without them.

import { editorText, findComposer, hasDraft, isLiteral, noteIdleSlot, sendButton, setEditorText, showsStop } from "./composer.js";
import { noteSend } from "./held.js";
import { noticeOn } from "./notices.js";
import { readThread, whereabouts } from "./thread.js";
import { Uploads, dropStaged, fileInput, stagedFiles } from "./uploads.js";

/** @import { Composer, Place, Thread } from "./types.d.ts" */

/**
 * @typedef {object} Insertion
 * @property {string} attempt
 * @property {Composer} composer
 * @property {string} text empty until it is put in
 * @property {Uploads | null} uploads
 * @property {number} at when the carrier last had an answer about it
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

/**
 * Begins an insertion in the empty composer, or says why not.
 * @param {string} attempt
 * @param {Place} place
 * @param {File[]} files
 */
function begin(attempt, place, files) {
  const thread = readThread();
  if (whereabouts(place, thread) !== "here") return "elsewhere";
  const composer = findComposer();
  if (!composer) return "no_composer";
  if (hasDraft(composer)) return "draft";
  const input = files.length > 0 ? fileInput(composer) : undefined;
  if (input === null) return "no_file_input";
  // With no text, Send works only for a file, which may be in a tile that we do not recognise.
  if (input && sendButton(composer)?.disabled === false) return "draft";

  const newest = thread.exchanges.at(-1);
  if (newest?.finished && !newest.busy && !showsStop()) noteIdleSlot(composer);
  const listening = new AbortController();
  const earlier = new Set(messageIds(thread));
  noteSend(earlier);
  const uploads = input ? new Uploads(composer, input, files) : null;
  /** @type {Insertion} */
  const made = { attempt, composer, text: "", uploads, at: performance.now(), earlier, listening, typed: false, submitted: false };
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
  return made;
}

/** @param {Place & { attempt: string, sizes: number[] }} call */
export async function attach({ attempt, sizes, ...place }) {
  await takeBack();
  const files = stagedFiles(attempt, sizes);
  const made = files ? begin(attempt, place, files) : "forgotten";
  if (typeof made === "string") return made;
  dropStaged();
  return "inserted";
}

/** @param {Place & { attempt: string, text: string }} call */
export async function insert({ attempt, text, ...place }) {
  await takeBack();
  const made = begin(attempt, place, []);
  return typeof made === "string" ? made : write(made, text);
}

/**
 * Adds the text to the attached files if all are uploaded. Any answer but "inserted" means that this
 * call did nothing. With no text it only looks, and answers "uploaded".
 * @param {Place & { attempt: string, text: string | null }} call
 */
export function completeUpload({ attempt, text, ...place }) {
  if (insertion?.attempt !== attempt) return "forgotten";
  if (insertion.submitted) return "submitted";
  const thread = readThread();
  if (whereabouts(place, thread) !== "here") return "elsewhere";
  const notice = noticeOn(thread);
  if (notice) return { notice };
  const composer = findComposer();
  if (!composer) return "no_composer";
  if (editorText(composer.editor) !== "") return "draft";
  insertion.composer = composer;
  return insertion.uploads?.hindrance() ?? (text === null ? "uploaded" : write(insertion, text));
}

/**
 * @param {Insertion} made
 * @param {string} text
 */
async function write(made, text) {
  const { composer } = made;
  made.text = text;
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

/** Removes our text and files, and nobody else's. It can speak only for the attempt that it names. */
export function withdraw() {
  dropStaged();
  return takeBack();
}

/**
 * Takes back what a carrier put in before it died, unless that has been submitted. A click of that
 * carrier's that is still on its way then finds nothing to send.
 * @param {{ attempt: string }} call
 */
export function withdrawUnsent({ attempt }) {
  return insertion?.attempt === attempt && !insertion.submitted ? withdraw() : null;
}

async function takeBack() {
  if (!insertion) return { attempt: null, removed: true, submitted: false };
  const made = insertion;
  insertion = null;
  // A send empties the editor, also one made in a way that we do not listen for.
  const emptied = made.text !== "" && editorText(made.composer.editor) === "";
  const textRemoved = made.text === "" || (await removeText(made));
  made.listening.abort();
  const filesRemoved = (await made.uploads?.withdraw()) ?? true;
  return { attempt: made.attempt, removed: textRemoved && filesRemoved, submitted: made.submitted || emptied };
}

/** @param {Insertion} made */
async function removeText({ composer, text, typed, submitted }) {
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
  return removed;
}
