"""Moving bytes and passing time, in a blocking form and one for asyncio.

Everything above this is written once, as coroutines. On the blocking transport they never
suspend, so `finish` can run them without an event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

import grpc

from ._endpoint import Endpoint

T = TypeVar("T")
Headers = Sequence[tuple[str, str]]

_OPTIONS = (
    ("grpc.max_receive_message_length", 96 << 20),
    # A proxy from the environment would be shown the token.
    ("grpc.enable_http_proxy", 0),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
)


class _Channels:
    def __init__(self, library: ModuleType) -> None:
        self._library = library
        self._open: dict[Endpoint, Any] = {}

    def _channel(self, to: Endpoint) -> Any:  # noqa: ANN401 - either library's channel
        if to not in self._open:
            url = urlsplit(to.url)
            address = url.netloc if url.port or url.scheme == "https" else f"{url.netloc}:80"
            if url.scheme == "https":
                trusted = grpc.ssl_channel_credentials(to.tls_ca.encode() if to.tls_ca else None)
                name = to.tls_server_name
                options = [*_OPTIONS, *([("grpc.ssl_target_name_override", name)] if name else [])]
                self._open[to] = self._library.secure_channel(address, trusted, options)
            else:
                self._open[to] = self._library.insecure_channel(address, _OPTIONS)
        return self._open[to]


class Blocking(_Channels):
    def __init__(self) -> None:
        super().__init__(grpc)

    async def call(
        self, to: Endpoint, path: str, body: bytes, headers: Headers, timeout: float
    ) -> bytes:
        return bytes(self._channel(to).unary_unary(path)(body, timeout=timeout, metadata=headers))

    async def stream(
        self, to: Endpoint, path: str, body: bytes, headers: Headers
    ) -> AsyncGenerator[bytes]:
        call = self._channel(to).unary_stream(path)(body, metadata=headers)
        try:
            for message in call:
                yield message
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def run(self, slow: Callable[[], T]) -> T:
        return slow()

    async def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


class Asyncio(_Channels):
    def __init__(self) -> None:
        super().__init__(grpc.aio)
        self._loop: asyncio.AbstractEventLoop | None = None

    def _channel(self, to: Endpoint) -> Any:  # noqa: ANN401
        self._leave_other_loop()
        return super()._channel(to)

    def _leave_other_loop(self) -> None:
        """A channel works only in the loop that made it, and each `asyncio.run` has a new one."""
        if self._loop is not asyncio.get_running_loop():
            self._loop, self._open = asyncio.get_running_loop(), {}

    async def call(
        self, to: Endpoint, path: str, body: bytes, headers: Headers, timeout: float
    ) -> bytes:
        call = self._channel(to).unary_unary(path)(body, timeout=timeout, metadata=headers)
        return bytes(await call)

    async def stream(
        self, to: Endpoint, path: str, body: bytes, headers: Headers
    ) -> AsyncGenerator[bytes]:
        call = self._channel(to).unary_stream(path)(body, metadata=headers)
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                yield message
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run(self, slow: Callable[[], T]) -> T:
        return await asyncio.to_thread(slow)

    async def close(self) -> None:
        self._leave_other_loop()
        while self._open:
            await self._open.popitem()[1].close()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("a blocking call tried to suspend")
