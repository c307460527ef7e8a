import { Connection } from "./connection.js";
import { named } from "./endpoint.js";
import { Refused } from "./errors.js";
import { duration, exactBytes, milliseconds, refuseUnknown, startRequest } from "./requests.js";
import { completed, conversationOf, evidenceOf, exchangeOf, isRunning, partsAfter, replyOf } from "./results.js";
import type { WithExchange } from "./results.js";
import type { Method, Request, Response } from "./transport.js";
import type { CallOptions, ClientOptions, StartOptions, WaitOptions } from "./types.js";
import type { Conversation, Evidence, Exchange, Live, LivePart, Reply } from "./types.js";

/** Short waits with a deadline notice a connection that has died without a word. */
const WAIT_MS = 30_000;
const SLACK_MS = 15_000;

/** Without a `url`, it finds or starts Relay as the command line does. An idle one keeps no process alive. */
export class Client {
  readonly #connection: Connection;

  constructor({ url, token, tlsCa, tlsServerName, patienceMs = 60_000, ...unknown }: ClientOptions = {}) {
    refuseUnknown(unknown);
    const endpoint = named({ url, token, tlsCa, tlsServerName });
    this.#connection = new Connection(endpoint, milliseconds("patienceMs", patienceMs));
  }

  /** Names a conversation, such as `codex:THREAD_ID`. */
  async bind(name: string, target: string, options: CallOptions & { allowSend?: boolean } = {}): Promise<void> {
    const { allowSend, signal, ...unknown } = options;
    refuseUnknown(unknown);
    await this.#begin("CreateBinding", { name, target, allowSend: allowSend === true }, signal);
  }

  /** Sends `text` once under `id`, however often it is called. Returns the reply, or throws a `NoReply`. */
  async ask(binding: string, text: string, options: StartOptions & WaitOptions): Promise<Reply> {
    const { timeoutMs, ...rest } = { ...options };
    const limit = milliseconds("timeoutMs", timeoutMs);
    const { id } = await this.start(binding, text, rest);
    return replyOf(await this.#settled(id, limit, rest.signal));
  }

  /** As `ask`, but returns as soon as Relay has the request. */
  async start(binding: string, text: string, { signal, ...options }: StartOptions): Promise<Exchange> {
    const request = await startRequest(binding, text, options);
    // gRPC drops the fields that a server does not know, so the text would go alone.
    const isPlain = !request.attachments?.length && !request.replyTo;
    if (!isPlain && !(await this.#begin("ListCarriers", {}, signal)).coordinatorVersion) {
      const detail = "the coordinator is an older Relay, which has no attachments and wake-ups";
      throw new Refused("outdated_coordinator", detail, "Run `relay restart` on its machine.");
    }
    return exchangeOf(await this.#begin("StartExchange", request, signal));
  }

  /** Returns the reply, or throws a `NoReply`. */
  async wait(id: string, { timeoutMs, signal, ...unknown }: WaitOptions = {}): Promise<Reply> {
    refuseUnknown(unknown);
    await this.#connection.connect();
    return replyOf(await this.#settled(id, milliseconds("timeoutMs", timeoutMs), signal));
  }

  /** The reply so far, at each change, while the exchange runs. `wait` then has the outcome. */
  async *tail(id: string, { signal }: CallOptions = {}): AsyncGenerator<Live, void> {
    await this.#connection.connect();
    let exchange: Exchange | undefined;
    let parts: LivePart[] = [];
    for await (const change of this.#connection.stream("TailExchange", { exchangeId: id }, signal)) {
      if (change.exchange) exchange = exchangeOf(change);
      if (change.live) parts = partsAfter(parts, change.live);
      if (!exchange) continue;
      const texts = parts.filter(({ kind }) => kind === "text").map(({ text }) => text);
      yield { text: texts.join("\n\n"), parts, exchange };
      if (!isRunning(exchange)) return;
    }
  }

  /** Adds `text` once to the running turn. Returns when it is seen, or throws a `NoReply`. */
  async steer(binding: string, text: string, options: WaitOptions & { key: string }): Promise<Exchange> {
    const { key, timeoutMs, signal, ...unknown } = options;
    refuseUnknown(unknown);
    const limit = milliseconds("timeoutMs", timeoutMs);
    const { id } = exchangeOf(await this.#begin("Steer", { binding, key, request: exactBytes(text) }, signal));
    return completed(exchangeOf(await this.#settled(id, limit, signal)));
  }

  /** The end of the conversation: its last 20 turns by default. */
  async read(binding: string, options: CallOptions & { lastTurns?: number } = {}): Promise<Conversation> {
    const { lastTurns, signal, ...unknown } = options;
    refuseUnknown(unknown);
    return conversationOf(await this.#begin("ReadConversation", { binding, lastTurns }, signal));
  }

  /** The exchange as it stands. */
  async exchange(id: string, { signal }: CallOptions = {}): Promise<Exchange> {
    return exchangeOf(await this.#begin("GetExchange", { exchangeId: id }, signal));
  }

  /** Stops the waiting, never the model. */
  async cancel(id: string, { signal }: CallOptions = {}): Promise<Exchange> {
    return exchangeOf(await this.#begin("CancelExchange", { exchangeId: id }, signal));
  }

  /** The files that show what was sent and what came back. */
  async evidence(id: string, { signal }: CallOptions = {}): Promise<Evidence> {
    return evidenceOf(await this.#begin("GetEvidence", { exchangeId: id }, signal));
  }

  /** Closes the connection. Relay and its exchanges go on. */
  close(): void {
    this.#connection.close();
  }

  async #begin<Name extends Method>(name: Name, request: Request<Name>, signal?: AbortSignal): Promise<Response<Name>> {
    await this.#connection.connect();
    return this.#connection.call(name, request, signal);
  }

  /** The exchange once it has stopped running, or as it stands after the timeout. */
  async #settled(id: string, timeoutMs: number, signal?: AbortSignal): Promise<WithExchange> {
    const giveUp = performance.now() + timeoutMs;
    for (;;) {
      const wait = Math.min(WAIT_MS, Math.max(giveUp - performance.now(), 1));
      const [request, limits] = [{ exchangeId: id, timeout: duration(wait) }, { deadlineMs: wait + SLACK_MS, giveUp }];
      const answer = await this.#connection.call("WaitExchange", request, signal, limits);
      if (!isRunning(exchangeOf(answer)) || performance.now() >= giveUp) return answer;
    }
  }
}
