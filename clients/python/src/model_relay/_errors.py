"""Every way in which a call can end without a reply.

Repeating a call under the same id is always safe. Only `NotSent` makes a new id safe.
"""

from ._results import Exchange


class RelayError(Exception):
    """`reason` is a stable code, `detail` has the particulars and `remedy` says what to do."""

    def __init__(self, reason: str, detail: str, remedy: str) -> None:
        super().__init__(reason, detail, remedy)
        self.reason, self.detail, self.remedy = reason, detail, remedy

    def __str__(self) -> str:
        stop = "" if self.detail.endswith((".", "?")) else "."
        return f"{self.reason}: {self.detail}{stop} {self.remedy}".rstrip()


class Refused(RelayError):
    """The call was turned down. This says nothing of an earlier call under the same id."""


class Unreachable(RelayError):
    """The coordinator cannot be reached. A request that it already has may still be sent."""


class NoReply(RelayError):
    """The exchange exists and has no reply to give. Catch one of the subclasses."""

    def __init__(self, reason: str, detail: str, remedy: str, exchange: Exchange) -> None:
        super().__init__(reason, detail, remedy)
        self.exchange = exchange
        # Workflow engines pickle errors, and pickle makes them again from these.
        self.args = (reason, detail, remedy, exchange)


class NotSent(NoReply):
    """Nothing left and nothing will. It is safe to ask again under a new id."""


class Uncertain(NoReply):
    """It may have been sent, and can still complete. Ask again later under the same id."""


class Unanswered(NoReply):
    """It arrived, or may have, and there will be no reply. A new id would send it again."""


class Cancelled(NoReply):
    """Someone stopped the waiting. `exchange.delivery` says whether it had been sent."""


class StillRunning(NoReply):
    """The timeout passed, and the exchange goes on."""


class Pruned(NoReply):
    """It completed, and its reply has been deleted since."""


def raise_unless_completed(exchange: Exchange) -> None:
    if exchange.state == "completed":
        return
    if exchange.is_running:
        detail = f"`{exchange.id}` is still {exchange.state} ({exchange.reason})"
        raise StillRunning("timeout", detail, "Wait again under the same id.", exchange)
    failure = NotSent if exchange.delivery == "not_sent" else Unanswered
    kind = {"failed": failure, "cancelled": Cancelled}.get(exchange.state, Uncertain)
    detail = exchange.detail or f"`{exchange.id}` is {exchange.state}"
    raise kind(exchange.reason, detail, exchange.remedy, exchange)
