"""The client for asyncio."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from os import PathLike
from typing import TYPE_CHECKING

from ._calls import Calls
from ._endpoint import named
from ._requests import AskOptions
from ._results import Conversation, Evidence, Exchange, Live, Reply
from ._transport import Asyncio

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncClient:
    """As `Client`, for one event loop at a time. Cancelling a task only stops its waiting."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        tls_ca: str | PathLike[str] | None = None,
        tls_server_name: str | None = None,
        patience: float = 60,
    ) -> None:
        self._calls = Calls(Asyncio(), named(url, token, tls_ca, tls_server_name), patience)

    async def bind(self, name: str, target: str, *, allow_send: bool = False) -> None:
        """Names a conversation, such as `codex:THREAD_ID`."""
        await self._calls.bind(name, target, allow_send)

    async def ask(
        self,
        binding: str,
        text: str,
        *,
        id: str,
        timeout: float | None = None,
        **options: Unpack[AskOptions],
    ) -> Reply:
        """Sends `text` once under `id`, however often it is called. Returns the reply, or raises
        a `NoReply`."""
        return await self._calls.ask(binding, text, id, timeout, options)

    async def start(
        self, binding: str, text: str, *, id: str, **options: Unpack[AskOptions]
    ) -> Exchange:
        """As `ask`, but returns as soon as Relay has the request."""
        return await self._calls.start(binding, text, id, options)

    async def wait(self, id: str, *, timeout: float | None = None) -> Reply:
        """Returns the reply, or raises a `NoReply`."""
        return await self._calls.wait(id, timeout)

    def tail(self, id: str) -> AsyncGenerator[Live]:
        """The reply so far, at each change, while the exchange runs. `wait` gives the outcome."""
        return self._calls.tail(id)

    async def steer(
        self, binding: str, text: str, *, key: str, timeout: float | None = None
    ) -> Exchange:
        """Adds `text` once to the running turn. Returns when it is seen, or raises a `NoReply`."""
        return await self._calls.steer(binding, text, key, timeout)

    async def read(self, binding: str, *, last_turns: int = 20) -> Conversation:
        """The end of the conversation."""
        return await self._calls.read(binding, last_turns)

    async def exchange(self, id: str) -> Exchange:
        """The exchange as it stands."""
        return await self._calls.exchange(id)

    async def cancel(self, id: str) -> Exchange:
        """Stops the waiting, never the model."""
        return await self._calls.cancel(id)

    async def evidence(self, id: str) -> Evidence:
        """The files that show what was sent and what came back."""
        return await self._calls.evidence(id)

    async def close(self) -> None:
        """Closes the connection. Relay and its exchanges go on."""
        await self._calls.transport.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
