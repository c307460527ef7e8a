"""The API's messages, made from its description when this module loads.

Generated code would tie the package to one release of protobuf, and would clash with a caller's
own stubs for `relay.v1`.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Wire = Any
"""A protobuf message. None leaves the package."""

_POOL = descriptor_pool.DescriptorPool()
_DESCRIPTION = resources.files("model_relay").joinpath("relay.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTION).file:
    _POOL.Add(_file)


def message_type(name: str) -> Wire:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"relay.v1.{name}"))


def word(message: Wire, field: str, prefix: str) -> Wire:
    """An enum's value in lower case. One that only a newer Relay knows is `unknown`."""
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    value = values.get(getattr(message, field))
    return value.name.removeprefix(prefix).lower() if value and value.number else "unknown"


def duration(seconds: float | None) -> dict[str, int] | None:
    if seconds is None:
        return None
    whole, nanos = divmod(round(seconds * 1e9), 10**9)
    return {"seconds": whole, "nanos": nanos}
