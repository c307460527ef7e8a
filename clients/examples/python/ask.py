"""Asks a bound conversation and prints the reply: python ask.py BINDING ID TEXT

Running it again with the same ID never sends again, so it suits a step that gets retried.
"""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from relay.v1 import exchange_pb2 as pb
from relay.v1.relay_pb2_grpc import RelayServiceStub

UNDER_WAY = (pb.EXCHANGE_STATE_QUEUED, pb.EXCHANGE_STATE_SENDING, pb.EXCHANGE_STATE_AWAITING)
# A reply may be 32 MiB; gRPC's own limit is 4.
OPTIONS = [("grpc.max_receive_message_length", 96 << 20)]
# WaitExchange answers within a minute.
DEADLINE_SECONDS = 90


def connect(url: str) -> grpc.Channel:
    parts = urlsplit(url)
    if parts.scheme != "https":
        return grpc.insecure_channel(parts.netloc, OPTIONS)
    authority = os.environ.get("RELAY_TLS_CA")
    roots = Path(authority).read_bytes() if authority else None
    return grpc.secure_channel(parts.netloc, grpc.ssl_channel_credentials(roots), OPTIONS)


def ask(relay: RelayServiceStub, binding: str, exchange_id: str, text: str) -> pb.Exchange:
    """Returns the exchange once it is final or uncertain."""
    headers: tuple[tuple[str, str], ...] = (
        ("authorization", f"Bearer {os.environ['RELAY_TOKEN']}"),
    )
    if traceparent := os.environ.get("TRACEPARENT"):
        headers += (("traceparent", traceparent),)

    start = pb.StartExchangeRequest(binding=binding, exchange_id=exchange_id, request=text.encode())
    exchange = relay.StartExchange(start, metadata=headers, timeout=DEADLINE_SECONDS).exchange
    wait = pb.WaitExchangeRequest(exchange_id=exchange_id)
    while exchange.state in UNDER_WAY:
        exchange = relay.WaitExchange(wait, metadata=headers, timeout=DEADLINE_SECONDS).exchange
    return exchange


def main() -> None:
    if len(sys.argv) != 4 or not {"RELAY_URL", "RELAY_TOKEN"} <= os.environ.keys():
        sys.exit("usage: RELAY_URL=... RELAY_TOKEN=... python ask.py BINDING ID TEXT")
    with connect(os.environ["RELAY_URL"]) as channel:
        try:
            exchange = ask(RelayServiceStub(channel), *sys.argv[1:])
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")
    if exchange.state != pb.EXCHANGE_STATE_COMPLETED:
        sys.exit(f"{exchange.reason}: {exchange.detail} {exchange.remedy}")
    if exchange.pruned:
        sys.exit("pruned: the reply has since been deleted")
    print(exchange.remote_assistant_text)


if __name__ == "__main__":
    main()
