/** Turns what a caller gives into requests, and refuses what would be sent as something else. */

import { createReadStream } from "node:fs";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";

import { Refused } from "./errors.js";
import type { Duration } from "./generated/google/protobuf/Duration.js";
import type { StartExchangeRequest } from "./generated/relay/v1/StartExchangeRequest.js";
import type { Attachment, StartOptions } from "./types.js";

const ATTACHED_BYTES = 20 << 20;

export function duration(time: number): Duration {
  return { seconds: Math.floor(time / 1000), nanos: Math.floor((time % 1000) * 1e6) };
}

/** Encoding would quietly put U+FFFD in place of half a character, as `slice` can leave one. */
export function exactBytes(text: string): Buffer {
  if (typeof text !== "string") throw new TypeError("the text must be a string");
  if (!text.isWellFormed()) throw new TypeError("the text has half of a surrogate pair; see toWellFormed()");
  return Buffer.from(text);
}

/** Called before anything is sent, so that a wrong argument never follows a send. */
export function milliseconds(name: string, time = Infinity): number {
  if (typeof time !== "number" || !(time >= 0)) throw new TypeError(`${name} is ${String(time)}, not milliseconds`);
  return time;
}

/** A caller without a type checker must not lose an option to a misspelling. */
export function refuseUnknown(options: object): void {
  const [name] = Object.keys(options);
  if (name) throw new TypeError(`there is no option ${name}`);
}

/** Files are read here, once, so that every repetition of the call has the same bytes. */
export async function startRequest(
  binding: string,
  text: string,
  options: Omit<StartOptions, "signal">,
): Promise<StartExchangeRequest> {
  const { id, attachments = [], replyTo, sendWithinMs, afterMessageId, annotations, ...unknown } = options;
  refuseUnknown(unknown);
  if (typeof id !== "string") throw new TypeError("the option id must be a string");
  if (typeof attachments === "string") throw new TypeError("the option attachments takes an array");
  const request = exactBytes(text);
  const files = await Promise.all(attachments.map(attachment));
  if (files.reduce((sum, file) => sum + file.content.length, 0) > ATTACHED_BYTES) {
    const detail = "the attachments are over the limit of 20 MiB together";
    throw new Refused("request_too_large", detail, "Send fewer or smaller files.");
  }
  const sendWithin = sendWithinMs === undefined ? null : duration(milliseconds("sendWithinMs", sendWithinMs));
  return { exchangeId: id, binding, request, attachments: files, replyTo, sendWithin, afterMessageId, annotations };
}

async function attachment(file: string | Attachment): Promise<Attachment> {
  if (typeof file === "string") {
    return { name: basename(file), content: await buffer(createReadStream(file, { end: ATTACHED_BYTES })) };
  }
  // A string would be taken for Base64.
  if (!(file.content instanceof Uint8Array)) throw new TypeError("an attachment is a path or { name, content } with bytes");
  return { name: file.name, content: Buffer.from(file.content) };
}
