"""What each of a client's methods does, written once for both clients."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from ._connection import Connection, Request
from ._errors import Pruned, Refused, raise_unless_completed
from ._requests import AskOptions, exact_bytes, seconds, start_request
from ._results import (
    Conversation,
    Evidence,
    Exchange,
    Live,
    LivePart,
    Reply,
    conversation_from,
    evidence_from,
    exchange_from,
    parts_after,
)
from ._schema import Wire, duration

# Short waits with a deadline notice a connection that has died without a word.
_WAIT = 30.0
_SLACK = 15.0


class Calls(Connection):
    async def bind(self, name: str, target: str, allow_send: bool) -> None:
        await self._begin(
            "CreateBinding", {"name": name, "target": target, "allow_send": allow_send}
        )

    async def start(self, binding: str, text: str, id: str, options: AskOptions) -> Exchange:
        request = await self.transport.run(lambda: start_request(binding, text, id, **options))
        # gRPC drops the fields that a server does not know, so the text would go alone.
        is_plain = not (request["attachments"] or request["reply_to"])
        if not is_plain and not (await self._begin("ListCarriers", {})).coordinator_version:
            detail = "the coordinator is an older Relay, which has no attachments and wake-ups"
            raise Refused("outdated_coordinator", detail, "Run `relay restart` on its machine.")
        return exchange_from((await self._begin("StartExchange", request)).exchange)

    async def ask(
        self, binding: str, text: str, id: str, timeout: float | None, options: AskOptions
    ) -> Reply:
        limit = seconds(timeout)
        await self.start(binding, text, id, options)
        return _reply(await self._settled(id, limit))

    async def wait(self, id: str, timeout: float | None) -> Reply:
        await self.connect()
        return _reply(await self._settled(id, seconds(timeout)))

    async def tail(self, id: str) -> AsyncGenerator[Live]:
        await self.connect()
        exchange: Exchange | None = None
        parts: tuple[LivePart, ...] = ()
        async with aclosing(self.stream("TailExchange", {"exchange_id": id})) as changes:
            async for change in changes:
                if change.HasField("exchange"):
                    exchange = exchange_from(change.exchange)
                if change.HasField("live"):
                    parts = parts_after(parts, change.live)
                if exchange:
                    yield Live(parts, exchange)
                    if not exchange.is_running:
                        return

    async def steer(self, binding: str, text: str, key: str, timeout: float | None) -> Exchange:
        limit = seconds(timeout)
        request = {"binding": binding, "key": key, "request": exact_bytes(text)}
        frozen = (await self._begin("Steer", request)).exchange
        exchange = exchange_from(await self._settled(frozen.exchange_id, limit))
        raise_unless_completed(exchange)
        return exchange

    async def read(self, binding: str, last_turns: int) -> Conversation:
        request = {"binding": binding, "last_turns": last_turns}
        return conversation_from(await self._begin("ReadConversation", request))

    async def exchange(self, id: str) -> Exchange:
        return exchange_from((await self._begin("GetExchange", {"exchange_id": id})).exchange)

    async def cancel(self, id: str) -> Exchange:
        return exchange_from((await self._begin("CancelExchange", {"exchange_id": id})).exchange)

    async def evidence(self, id: str) -> Evidence:
        return evidence_from(await self._begin("GetEvidence", {"exchange_id": id}))

    async def _begin(self, method: str, request: Request) -> Wire:
        await self.connect()
        return await self.call(method, request)

    async def _settled(self, id: str, timeout: float) -> Wire:
        """The exchange once it has stopped running, or as it stands after `timeout`."""
        end = time.monotonic() + timeout
        while True:
            wait = min(_WAIT, max(end - time.monotonic(), 0.001))
            request = {"exchange_id": id, "timeout": duration(wait)}
            wire = (await self.call("WaitExchange", request, wait + _SLACK, end)).exchange
            if not exchange_from(wire).is_running or time.monotonic() >= end:
                return wire


def _reply(wire: Wire) -> Reply:
    exchange = exchange_from(wire)
    raise_unless_completed(exchange)
    if wire.pruned:
        detail = f"the reply to `{exchange.id}` has been deleted"
        raise Pruned("pruned", detail, "Read it in the conversation.", exchange)
    return Reply(wire.remote_assistant_text, exchange)
