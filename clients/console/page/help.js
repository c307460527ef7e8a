// Optional help from a model. Its buttons show only where one is set up.

import { call } from "./api.js";
import { dialog } from "./dialog.js";
import { byId, count, h, p, toast } from "./dom.js";
import { edit, settled } from "./draft.js";
import { consent, size } from "./outgoing.js";

export async function offerHelp() {
  const { has_model } = await call("GET", "about");
  for (const task of /** @type {const} */ (["suggest", "answer"])) {
    byId(task).hidden = !has_model;
    byId(task).onclick = () => confirm(task);
  }
}

/** @param {"suggest" | "answer"} task */
async function confirm(task) {
  const model = await call("GET", "model");
  const asked = await settled();
  const secrets = consent(asked);
  const about = `This shows the preview (${size(asked)}) to ${model}, and nothing else.`;
  // The dialog closes at once, so that editing can go on while the model works.
  const run = () => void ask(task, asked.revision, secrets.given());
  const title = task === "suggest" ? "Suggest background" : "Ask the model";
  dialog(title, [h("p", {}, about), secrets.element], { label: "Ask", run });
}

/**
 * @param {"suggest" | "answer"} task
 * @param {string} revision
 * @param {boolean} allowed
 */
async function ask(task, revision, allowed) {
  toast("The model is working…", Infinity);
  const request = { revision, to: task, allow_secrets: allowed };
  const result = await call("POST", "model", request).finally(() => toast(""));
  if (task === "suggest") {
    await edit({ op: "propose", notes: result }, revision);
    toast(`${count(result.length, "suggestion")} to review.`);
    return;
  }
  const stale = (await settled()).revision !== revision;
  dialog("The model's answer", [
    stale && p("note warn", "This answers the draft as it was before your last edits."),
    h("p", { class: "text", dir: "auto" }, result),
  ]);
}
