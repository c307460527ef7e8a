"""The blocking client."""

from __future__ import annotations

from collections.abc import Iterator
from os import PathLike
from typing import TYPE_CHECKING

from ._calls import Calls
from ._endpoint import named
from ._requests import AskOptions
from ._results import Conversation, Evidence, Exchange, Live, Reply
from ._transport import Blocking, finish

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Client:
    """Without a `url`, it finds or starts Relay as the command line does. Threads may share it.

    `tls_ca` is a PEM file of the authorities to trust. `patience` is for how many seconds a call
    bears with a coordinator that has gone away. All times are in seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        tls_ca: str | PathLike[str] | None = None,
        tls_server_name: str | None = None,
        patience: float = 60,
    ) -> None:
        self._calls = Calls(Blocking(), named(url, token, tls_ca, tls_server_name), patience)

    def bind(self, name: str, target: str, *, allow_send: bool = False) -> None:
        """Names a conversation, such as `codex:THREAD_ID`."""
        finish(self._calls.bind(name, target, allow_send))

    def ask(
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
        return finish(self._calls.ask(binding, text, id, timeout, options))

    def start(self, binding: str, text: str, *, id: str, **options: Unpack[AskOptions]) -> Exchange:
        """As `ask`, but returns as soon as Relay has the request."""
        return finish(self._calls.start(binding, text, id, options))

    def wait(self, id: str, *, timeout: float | None = None) -> Reply:
        """Returns the reply, or raises a `NoReply`."""
        return finish(self._calls.wait(id, timeout))

    def tail(self, id: str) -> Iterator[Live]:
        """The reply so far, at each change, while the exchange runs. `wait` gives the outcome."""
        changes = self._calls.tail(id)
        try:
            while True:
                yield finish(anext(changes))
        except StopAsyncIteration:
            return
        finally:
            finish(changes.aclose())

    def steer(self, binding: str, text: str, *, key: str, timeout: float | None = None) -> Exchange:
        """Adds `text` once to the running turn. Returns when it is seen, or raises a `NoReply`."""
        return finish(self._calls.steer(binding, text, key, timeout))

    def read(self, binding: str, *, last_turns: int = 20) -> Conversation:
        """The end of the conversation."""
        return finish(self._calls.read(binding, last_turns))

    def exchange(self, id: str) -> Exchange:
        """The exchange as it stands."""
        return finish(self._calls.exchange(id))

    def cancel(self, id: str) -> Exchange:
        """Stops the waiting, never the model."""
        return finish(self._calls.cancel(id))

    def evidence(self, id: str) -> Evidence:
        """The files that show what was sent and what came back."""
        return finish(self._calls.evidence(id))

    def close(self) -> None:
        """Closes the connection. Relay and its exchanges go on."""
        finish(self._calls.transport.close())

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
