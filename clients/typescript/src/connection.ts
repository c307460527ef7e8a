/** Calls that follow the coordinator through restarts. Each repeats the very same request. */

import { setTimeout as sleep } from "node:timers/promises";

import { type Endpoint, find, hasEnded } from "./endpoint.js";
import { RelayError, Unreachable } from "./errors.js";
import { type Method, type Request, type Response, Transport } from "./transport.js";

/** Room for a carrier to start its host and read a long conversation. */
const DEADLINE_MS = 300_000;
const GREETING_DEADLINE_MS = 15_000;
const PAUSE_MS = 300;
const PASSING = ["coordinator_unreachable", "not_running", "store_unavailable", "too_many_uploads"];

export class Connection {
  readonly #transport = new Transport();
  readonly #named: Endpoint | undefined;
  readonly #patienceMs: number;
  #reached: Endpoint | undefined;
  /** Calls that begin together share one run of the program. */
  #starting: Promise<Endpoint> | undefined;

  constructor(named: Endpoint | undefined, patienceMs: number) {
    this.#named = named;
    this.#patienceMs = patienceMs;
  }

  /**
   * Begins a caller's call: starts the local stack if need be, and fails at once if the coordinator
   * has never answered. The repetitions within the call start nothing.
   */
  async connect(): Promise<void> {
    await (this.#starting ??= this.#start().finally(() => (this.#starting = undefined)));
  }

  async call<Name extends Method>(
    name: Name,
    request: Request<Name>,
    signal?: AbortSignal,
    { deadlineMs = DEADLINE_MS, giveUp = Infinity } = {},
  ): Promise<Response<Name>> {
    for (let failingSince = Infinity; ; ) {
      try {
        return await this.#transport.call(await this.#endpoint(), name, request, deadlineMs, signal);
      } catch (error) {
        failingSince = Math.min(failingSince, performance.now());
        await this.#pauseOrThrow(error, Math.min(giveUp, failingSince + this.#patienceMs), signal);
      }
    }
  }

  /** Never ends by itself. After a break, the coordinator begins with how things stand. */
  async *stream<Name extends Method>(
    name: Name,
    request: Request<Name>,
    signal?: AbortSignal,
  ): AsyncGenerator<Response<Name>, never> {
    for (let failingSince = Infinity; ; ) {
      try {
        for await (const message of this.#transport.stream(await this.#endpoint(), name, request, signal)) {
          failingSince = Infinity;
          yield message;
        }
      } catch (error) {
        failingSince = Math.min(failingSince, performance.now());
        await this.#pauseOrThrow(error, failingSince + this.#patienceMs, signal);
      }
    }
  }

  close(): void {
    this.#transport.close();
  }

    async #start(): Promise<Endpoint> {
    const local = this.#reached;
    if (local?.pid && !hasEnded(local)) {
      // A process that has stopped serving may still be listed.
      await this.#greet(local).catch(() => (this.#reached = undefined));
    }
    return this.#endpoint(true);
  }

  async #greet(to: Endpoint): Promise<void> {
    await this.#transport.call(to, "ListCarriers", {}, GREETING_DEADLINE_MS);
  }

  async #endpoint(mayStart = false): Promise<Endpoint> {
    if (this.#reached && !hasEnded(this.#reached)) return this.#reached;
    if (this.#named) await this.#greet(this.#named);
    return (this.#reached = this.#named ?? (await find(mayStart)));
  }

  async #pauseOrThrow(error: unknown, giveUp: number, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (error instanceof Unreachable && this.#reached?.pid) this.#reached = undefined;
    if (!(error instanceof RelayError && PASSING.includes(error.reason)) || performance.now() >= giveUp) throw error;
    await sleep(PAUSE_MS);
  }
}
