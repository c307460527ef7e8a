// The Selector view. Its parts draw themselves whenever the draft changes.

import { parameter } from "../address.js";
import { call } from "../api.js";
import { byId } from "../dom.js";
import { report } from "../notices.js";
import "./background.js";
import "./basket.js";
import { adopt, draft } from "./draft.js";
import "./drafts.js";
import { drawAnswer, offerHelp } from "./help.js";

/**
 * @param {string} id Empty for a new draft.
 * @param {boolean} hasModel
 */
export async function openSelector(id, hasModel) {
  offerHelp(hasModel);
  const stored = id && (await call("GET", `drafts/${encodeURIComponent(id)}`).catch(report));
  adopt(stored || draft);
}

export function drawSelector() {
  // Going back can lead to the address of a draft from before a branch or an import.
  if ((parameter("draft") || draft.id) !== draft.id) location.reload();
  drawAnswer();
  return byId("title").textContent;
}
