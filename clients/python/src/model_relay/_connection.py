"""Calls that follow the coordinator through restarts. Each repeats the very same bytes."""

import math
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from functools import partial

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]

from ._endpoint import Endpoint, find
from ._errors import Refused, RelayError, Unreachable
from ._schema import Wire, message_type
from ._trace import traceparent
from ._transport import Asyncio, Blocking, Headers

Request = Mapping[str, object]

_SERVICE = "/relay.v1.RelayService/"
# Room for a carrier to start its host and read a long conversation.
_DEADLINE = 300.0
_GREETING_DEADLINE = 15.0
_PAUSE = 0.3
_PASSING = ("coordinator_unreachable", "not_running", "store_unavailable", "too_many_uploads")
_BROKEN = ("UNAVAILABLE", "UNKNOWN", "CANCELLED", "INTERNAL", "DEADLINE_EXCEEDED")


class Connection:
    def __init__(
        self, transport: Blocking | Asyncio, named: Endpoint | None, patience: float
    ) -> None:
        self.transport = transport
        self._named, self._patience = named, patience
        self._reached: Endpoint | None = None

    async def connect(self) -> None:
        """Begins a caller's call: starts the local stack if need be, and fails at once if the
        coordinator has never answered. The repetitions within the call start nothing."""
        if (local := self._reached) and local.pid and not local.has_ended():
            # A process that has stopped serving may still be listed. A failure forgets it.
            with suppress(Unreachable):
                await self._greet(local)
        await self._endpoint(may_start=True)

    async def call(
        self, method: str, request: Request, deadline: float = _DEADLINE, give_up: float = math.inf
    ) -> Wire:
        body, failing_since = _encode(method, request), math.inf
        while True:
            try:
                return await self._call_once(await self._endpoint(), method, body, deadline)
            except RelayError as error:
                failing_since = min(failing_since, time.monotonic())
                await self._pause_or_raise(error, min(give_up, failing_since + self._patience))

    async def stream(self, method: str, request: Request) -> AsyncGenerator[Wire]:
        """Never ends by itself. After a break, the coordinator begins with how things stand."""
        body, failing_since = _encode(method, request), math.inf
        decode = message_type(f"{method}Response").FromString
        while True:
            try:
                to = await self._endpoint()
                messages = self.transport.stream(to, _SERVICE + method, body, _headers(to))
                try:
                    async with aclosing(messages):
                        async for message in messages:
                            failing_since = math.inf
                            yield decode(message)
                except grpc.RpcError as error:
                    raise self._failure(to, error) from None
                raise _unreachable(to, "it ended the stream")
            except RelayError as error:
                failing_since = min(failing_since, time.monotonic())
                await self._pause_or_raise(error, failing_since + self._patience)

    async def _endpoint(self, may_start: bool = False) -> Endpoint:
        reached = self._reached
        if reached and not reached.has_ended():
            return reached
        if self._named:
            found = self._named
            await self._greet(found)
        else:
            found = await self.transport.run(partial(find, may_start))
        self._reached = found
        return found

    async def _greet(self, to: Endpoint) -> None:
        await self._call_once(to, "ListCarriers", b"", _GREETING_DEADLINE)

    async def _call_once(self, to: Endpoint, method: str, body: bytes, deadline: float) -> Wire:
        try:
            answer = await self.transport.call(to, _SERVICE + method, body, _headers(to), deadline)
        except grpc.RpcError as error:
            raise self._failure(to, error) from None
        return message_type(f"{method}Response").FromString(answer)

    async def _pause_or_raise(self, error: RelayError, give_up: float) -> None:
        if error.reason not in _PASSING or time.monotonic() >= give_up:
            raise error
        await self.transport.sleep(_PAUSE)

    def _failure(self, to: Endpoint, error: grpc.RpcError) -> RelayError:
        info, detail = _error_info(error), error.details() or error.code().name
        if info.reason == "SHUTTING_DOWN" or (not info.reason and error.code().name in _BROKEN):
            if to.pid:
                self._reached = None
            return _unreachable(to, detail)
        if info.reason:
            return Refused(info.reason.lower(), detail, info.metadata["remedy"])
        remedy = f"Check that {to.url} is a Relay coordinator of this version."
        return Refused("unexpected_answer", detail, remedy)


def _encode(method: str, request: Request) -> bytes:
    return bytes(message_type(f"{method}Request")(**request).SerializeToString())


def _headers(to: Endpoint) -> Headers:
    trace = traceparent()
    return (("authorization", f"Bearer {to.token}"), *([("traceparent", trace)] if trace else []))


def _unreachable(to: Endpoint, cause: str) -> Unreachable:
    detail = f"the coordinator at {to.url} does not answer: {cause}"
    remedy = "Once it is back, repeat the call with the same id: it never sends twice."
    return Unreachable("coordinator_unreachable", detail, remedy)


def _error_info(error: Wire) -> error_details_pb2.ErrorInfo:
    info = error_details_pb2.ErrorInfo()
    for name, value in error.trailing_metadata() or ():
        if name == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    return info
