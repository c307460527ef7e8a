/** Turns the coordinator's answers into what a caller gets. */

import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";

import { Cancelled, NotSent, Pruned, StillRunning, Unanswered, Uncertain } from "./errors.js";
import type { Exchange__Output } from "./generated/relay/v1/Exchange.js";
import type { GetEvidenceResponse__Output } from "./generated/relay/v1/GetEvidenceResponse.js";
import type { LiveUpdate__Output } from "./generated/relay/v1/LiveUpdate.js";
import type { ReadConversationResponse__Output } from "./generated/relay/v1/ReadConversationResponse.js";
import type { Conversation, Evidence, Exchange, LivePart, Reply } from "./types.js";

export type WithExchange = { exchange: Exchange__Output | null };

/** An enum's value in lower case. One that only a newer Relay knows arrives as a number. */
function word<Word>(value: string | number, prefix: string): Word {
  const isKnown = typeof value === "string" && !value.endsWith("UNSPECIFIED");
  return (isKnown ? value.slice(prefix.length).toLowerCase() : "unknown") as Word;
}

export function exchangeOf({ exchange: wire }: WithExchange): Exchange {
  if (!wire) throw new TypeError("the coordinator's answer has no exchange");
  const { exchangeId: id, binding, reason, detail, remedy, notes, missingProof, traceId, receiptSha256 } = wire;
  const state = word<Exchange["state"]>(wire.state, "EXCHANGE_STATE_");
  const delivery = word<Exchange["delivery"]>(wire.delivery, "DELIVERY_");
  return { id, binding, state, delivery, reason, detail, remedy, notes, missingProof, traceId, receiptSha256 };
}

export function isRunning({ state }: Exchange): boolean {
  return state === "queued" || state === "sending" || state === "awaiting";
}

export function completed(exchange: Exchange): Exchange {
  const { id, state, delivery, reason } = exchange;
  if (state === "completed") return exchange;
  if (state === "cancelled") throw new Cancelled(exchange);
  if (state === "failed") throw new (delivery === "not_sent" ? NotSent : Unanswered)(exchange);
  if (!isRunning(exchange)) throw new Uncertain(exchange);
  const detail = `\`${id}\` is still ${state} (${reason})`;
  throw new StillRunning(exchange, { reason: "timeout", detail, remedy: "Wait again under the same id." });
}

export function replyOf(answer: WithExchange): Reply {
  const exchange = completed(exchangeOf(answer));
  if (answer.exchange?.pruned) {
    const detail = `the reply to \`${exchange.id}\` has been deleted`;
    throw new Pruned(exchange, { reason: "pruned", detail, remedy: "Read it in the conversation." });
  }
  return { text: answer.exchange?.remoteAssistantText ?? "", exchange };
}

export function conversationOf(wire: ReadConversationResponse__Output): Conversation {
  return {
    messages: wire.messages.map(({ id, role, text, finalAnswer, cutOff }) => {
      return { id, role: word(role, "ROLE_"), text, isFinalAnswer: finalAnswer, isCutOff: cutOff };
    }),
    activity: word(wire.activity, "ACTIVITY_"),
    isCutOff: wire.cutOff,
  };
}

export function evidenceOf(wire: GetEvidenceResponse__Output): Evidence {
  const present = [wire.request, ...wire.attachments, wire.response, wire.receipt].filter((file) => file !== null);
  const files = new Map(present.map(({ name, content }) => [name, content]));
  async function save(folder: string): Promise<void> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    for (const name of await readdir(folder)) {
      const ours = files.get(name);
      const differs = ours ? !ours.equals(await readFile(join(folder, name))) : /^receipt-.*\.json$/.test(name);
      if (differs) throw new Error(`${join(folder, name)} holds something else; choose another folder`);
    }
    for (const [name, content] of files) await writeFile(join(folder, basename(name)), content, { mode: 0o600 });
  }
  return { files, save };
}

export function partsAfter(before: readonly LivePart[], update: LiveUpdate__Output): LivePart[] {
  const parts = Array.from({ length: update.partCount }, (_, at): LivePart => before[at] ?? { kind: "text", text: "" });
  for (const { index, kind, replace, text } of update.changes) {
    parts[index] = { kind: word(kind, "LIVE_KIND_"), text: replace ? text : (parts[index]?.text ?? "") + text };
  }
  return parts;
}
