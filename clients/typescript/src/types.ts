/** What the calls take and return. All times are in milliseconds. */

export interface ClientOptions {
  /** Without it, the client finds or starts Relay as the command line does. */
  url?: string;
  token?: string;
  /** A PEM file of the authorities to trust. */
  tlsCa?: string;
  tlsServerName?: string;
  /** How long a call bears with a coordinator that has gone away; a minute by default. */
  patienceMs?: number;
}

export interface CallOptions {
  /** Stops the call, and never the exchange. */
  signal?: AbortSignal;
}

export interface WaitOptions extends CallOptions {
  /** After this, the call throws `StillRunning`. By default it waits for the outcome. */
  timeoutMs?: number;
}

export interface StartOptions extends CallOptions {
  /** One id never sends twice. Make it from what names your step, and nothing random. */
  id: string;
  /** Paths or contents: up to 10 files, of 20 MiB together. */
  attachments?: readonly (string | Attachment)[];
  /** A binding to wake with the outcome. */
  replyTo?: string;
  /** How long it may wait for its turn; an hour by default. */
  sendWithinMs?: number;
  /** Send only if the conversation still ends with this message. */
  afterMessageId?: string;
  /** Your own labels, which stand in the receipt. */
  annotations?: Record<string, string>;
}

export interface Attachment {
  name: string;
  content: Uint8Array;
}

/** One request, and where it stands. */
export interface Exchange {
  id: string;
  binding: string;
  state: "queued" | "sending" | "awaiting" | "uncertain" | "completed" | "failed" | "cancelled" | "unknown";
  /** `not_sent` is a promise that nothing left and nothing will. */
  delivery: "pending" | "not_sent" | "unknown" | "acknowledged" | "delivered";
  reason: string;
  detail: string;
  remedy: string;
  /** What you must know of the turn, such as that a tool was denied. */
  notes: string[];
  /** What Relay could not prove, such as that nobody stopped the reply. */
  missingProof: string[];
  traceId: string;
  receiptSha256: string | undefined;
}

/** The whole reply to the request, and to no other message. */
export interface Reply {
  text: string;
  exchange: Exchange;
}

export interface LivePart {
  kind: "text" | "commentary" | "tool" | "unknown";
  text: string;
}

/** A reply as far as it is written. It is for display: the bound reply may differ. */
export interface Live {
  /** The parts of kind `text`, joined. */
  text: string;
  parts: readonly LivePart[];
  exchange: Exchange;
}

export interface Message {
  id: string;
  role: "user" | "assistant" | "unknown";
  text: string;
  isFinalAnswer: boolean;
  isCutOff: boolean;
}

/** The end of a conversation, oldest message first. */
export interface Conversation {
  messages: Message[];
  activity: "idle" | "generating" | "paused" | "unknown";
  /** The read may lack messages that it should hold. */
  isCutOff: boolean;
}

export interface Evidence {
  /** The request with its attachments, the reply and the receipt, by their file names. */
  files: Map<string, Uint8Array>;
  /** Writes them for this user alone, side by side, so that `relay verify` takes them. */
  save(folder: string): Promise<void>;
}
