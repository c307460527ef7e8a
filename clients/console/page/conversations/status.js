// What a conversation is doing, as far as is known now.

import { span } from "../dom.js";

/** @type {Record<string, [string, string]>} */
const ACTIVITIES = {
  idle: ["good", "Idle"],
  generating: ["live", "Working"],
  paused: ["warn", "Waiting for a person"],
};

/** The reasons that only a person at the host can clear. */
const NEED_A_PERSON = ["login_required", "challenge", "consent_required", "choice_required"];

/** @param {Binding} binding */
export function hostOf({ target }) {
  return target.split(":")[0];
}

/** @param {import("../live.js").Live<Topics["conversation"]>} live */
export function statusPill({ data, outage, refusal }) {
  const reason = (data?.failure ?? data?.read)?.reason ?? "";
  const activity = NEED_A_PERSON.includes(reason) ? "paused" : (data?.read?.activity ?? "");
  if (outage || refusal) return span("pill plain", "Not known");
  if (!data) return span("pill plain", "Reading…");
  if (data.failure && !NEED_A_PERSON.includes(reason)) return span("pill bad", "Out of reach");
  const [tone, name] = ACTIVITIES[activity] ?? ["plain", "Not known"];
  return span(`pill ${tone}`, name);
}
