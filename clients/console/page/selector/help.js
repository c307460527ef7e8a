// Optional help from a model. Its buttons show only where one is set up.
//
// Editing goes on while the model works, so its answer opens no dialog and takes no focus.

import { call } from "../api.js";
import { dialog } from "../dialog.js";
import { acting, button, byId, h, p } from "../dom.js";
import { count } from "../format.js";
import { toast } from "../notices.js";
import { fill } from "../patch.js";
import { reading } from "../reading.js";
import { draft, edit, onChange, settled } from "./draft.js";
import { consent, size } from "./outgoing.js";

/** @type {{ content: Rendered, prompt: string | undefined } | null} */
let answer = null;

/** @param {boolean} hasModel */
export function offerHelp(hasModel) {
  for (const task of /** @type {const} */ (["suggest", "answer"])) {
    byId(task).hidden = !hasModel;
    byId(task).onclick = acting(() => confirm(task));
  }
}

export function drawAnswer() {
  if (!answer) return fill(byId("model-answer"));
  const close = button("Close", () => ((answer = null), drawAnswer()), { class: "quiet small" });
  const isStale = answer.prompt !== draft.preview?.prompt;
  fill(
    byId("model-answer"),
    isStale && p("note warn", "This answers the draft as it was before your last edits."),
    reading("answer", [h("h3", {}, "The model's answer"), close], answer.content),
  );
}

/** @param {"suggest" | "answer"} task */
async function confirm(task) {
  const model = await call("GET", "model");
  const asked = await settled();
  const secrets = consent(asked);
  const about = `This shows the preview (${size(asked)}) to ${model}, and nothing else.`;
  const run = () => void ask(task, asked, secrets.given());
  const title = task === "suggest" ? "Suggest background" : "Ask the model";
  dialog(title, [h("p", {}, about), secrets.element], { label: "Ask", run });
}

/**
 * @param {"suggest" | "answer"} task
 * @param {Draft} asked
 * @param {boolean} allowed
 */
async function ask(task, asked, allowed) {
  toast("The model is working…", Infinity);
  const request = { revision: asked.revision, to: task, allow_secrets: allowed };
  const result = await call("POST", "model", request).finally(() => toast(""));
  if (task === "suggest") return propose(result, asked);
  answer = { content: result, prompt: asked.preview?.prompt };
  drawAnswer();
  toast("The model's answer is under the question.");
}

/**
 * A quote's number is never used again, so suggestions fit a later revision that has their quotes.
 * @param {{ quotes: number[] }[]} suggestions
 * @param {Draft} asked
 */
async function propose(suggestions, asked) {
  const { pack_id, excerpts } = (await settled()).basket;
  const stands = (/** @type {number} */ number) =>
    pack_id === asked.basket.pack_id && excerpts.some((it) => it.selectionOrder === number);
  const notes = suggestions.filter(({ quotes }) => quotes.every(stands));
  await edit({ op: "propose", notes });
  toast(`${count(notes.length, "suggestion")} to review.`);
  const lost = suggestions.length - notes.length;
  if (lost > 0)
    throw new Error(`Left out, for resting on a quote that is gone: ${count(lost, "suggestion")}.`);
}

onChange(drawAnswer);
