/**
 * Every way in which a call can end without a reply.
 *
 * Repeating a call under the same id is always safe. Only `NotSent` makes a new id safe.
 */

import type { Exchange } from "./types.js";

/** `reason` is a stable code, `detail` has the particulars and `remedy` says what to do. */
export abstract class RelayError extends Error {
  constructor(
    readonly reason: string,
    readonly detail: string,
    readonly remedy: string,
  ) {
    super(`${reason}: ${detail}${/[.?]$/.test(detail) ? "" : "."} ${remedy}`.trimEnd());
  }
}

/** The call was turned down. This says nothing of an earlier call under the same id. */
export class Refused extends RelayError {
  override readonly name = "Refused";
}

/** The coordinator cannot be reached. A request that it already has may still be sent. */
export class Unreachable extends RelayError {
  override readonly name = "Unreachable";
}

/** The exchange exists and has no reply to give. Test for one of the subclasses. */
export abstract class NoReply extends RelayError {
  constructor(
    readonly exchange: Exchange,
    { reason, detail, remedy }: { reason: string; detail: string; remedy: string } = exchange,
  ) {
    super(reason, detail || `\`${exchange.id}\` is ${exchange.state}`, remedy);
  }
}

/** Nothing left and nothing will. It is safe to ask again under a new id. */
export class NotSent extends NoReply {
  override readonly name = "NotSent";
}

/** It may have been sent, and can still complete. Ask again later under the same id. */
export class Uncertain extends NoReply {
  override readonly name = "Uncertain";
}

/** It arrived, or may have, and there will be no reply. A new id would send it again. */
export class Unanswered extends NoReply {
  override readonly name = "Unanswered";
}

/** Someone stopped the waiting. `exchange.delivery` says whether it had been sent. */
export class Cancelled extends NoReply {
  override readonly name = "Cancelled";
}

/** The timeout passed, and the exchange goes on. */
export class StillRunning extends NoReply {
  override readonly name = "StillRunning";
}

/** It completed, and its reply has been deleted since. */
export class Pruned extends NoReply {
  override readonly name = "Pruned";
}
