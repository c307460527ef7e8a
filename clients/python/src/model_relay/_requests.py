"""What a caller can put into a request."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypedDict

from ._errors import Refused
from ._schema import duration

_ATTACHED_BYTES = 20 << 20


@dataclass(frozen=True)
class Attachment:
    """A file that is not on the disk."""

    name: str
    content: bytes


class AskOptions(TypedDict, total=False):
    attachments: Sequence[Attachment | str | PathLike[str]]
    """Up to 10 files, of 20 MiB together."""
    reply_to: str | None
    """A binding to wake with the outcome."""
    send_within: float | None
    """For how many seconds it may wait for its turn; an hour by default."""
    after_message_id: str | None
    """Send only if the conversation still ends with this message."""
    annotations: Mapping[str, str] | None
    """Your own labels, which stand in the receipt."""


def seconds(timeout: float | None) -> float:
    """Called before anything is sent, so that a wrong argument never follows a send."""
    if timeout is None:
        return math.inf
    if not isinstance(timeout, int | float) or not timeout >= 0:
        raise ValueError(f"the timeout is {timeout!r}, not a number of seconds")
    return timeout


def exact_bytes(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError("the text must be a str")
    return text.encode()


def start_request(
    binding: str,
    text: str,
    id: str,
    *,
    attachments: Sequence[Attachment | str | PathLike[str]] = (),
    reply_to: str | None = None,
    send_within: float | None = None,
    after_message_id: str | None = None,
    annotations: Mapping[str, str] | None = None,
) -> dict[str, object]:
    """Files are read here, once, so that every repetition of the call has the same bytes."""
    if not isinstance(id, str):
        raise TypeError("the id must be a str")
    # An iterator, as from `Path.glob`, can be read only once.
    given = list(attachments)
    are_files = all(isinstance(it, Attachment | str | PathLike) for it in given)
    if isinstance(attachments, str) or not are_files:
        raise TypeError("attachments takes a list of paths and of Attachment(name, content)")
    files = [it if isinstance(it, Attachment) else _read(Path(it)) for it in given]
    if sum(len(file.content) for file in files) > _ATTACHED_BYTES:
        detail = "the attachments are over the limit of 20 MiB together"
        raise Refused("request_too_large", detail, "Send fewer or smaller files.")
    return {
        "exchange_id": id,
        "binding": binding,
        "request": exact_bytes(text),
        "attachments": [{"name": file.name, "content": file.content} for file in files],
        "reply_to": reply_to,
        "send_within": duration(send_within),
        "after_message_id": after_message_id,
        "annotations": annotations,
    }


def _read(path: Path) -> Attachment:
    with path.open("rb") as file:
        return Attachment(path.name, file.read(_ATTACHED_BYTES + 1))
