"""What the calls return."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from ._schema import Wire, word


@dataclass(frozen=True)
class Exchange:
    """One request, and where it stands."""

    id: str
    binding: str
    state: Literal[
        "queued", "sending", "awaiting", "uncertain", "completed", "failed", "cancelled", "unknown"
    ]
    delivery: Literal["pending", "not_sent", "unknown", "acknowledged", "delivered"]
    """`not_sent` is a promise that nothing left and nothing will."""
    reason: str
    detail: str
    remedy: str
    notes: tuple[str, ...]
    """What you must know of the turn, such as that a tool was denied."""
    missing_proof: tuple[str, ...]
    """What Relay could not prove, such as that nobody stopped the reply."""
    trace_id: str
    receipt_sha256: str | None

    @property
    def is_running(self) -> bool:
        return self.state in ("queued", "sending", "awaiting")


@dataclass(frozen=True)
class Reply:
    """The whole reply to the request, and to no other message."""

    text: str
    exchange: Exchange


@dataclass(frozen=True)
class LivePart:
    kind: Literal["text", "commentary", "tool", "unknown"]
    text: str


@dataclass(frozen=True)
class Live:
    """A reply as far as it is written. It is for display: the bound reply may differ."""

    parts: tuple[LivePart, ...]
    exchange: Exchange

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.kind == "text")


@dataclass(frozen=True)
class Message:
    id: str
    role: Literal["user", "assistant", "unknown"]
    text: str
    is_final_answer: bool
    is_cut_off: bool


@dataclass(frozen=True)
class Conversation:
    """The end of a conversation, oldest message first."""

    messages: tuple[Message, ...]
    activity: Literal["idle", "generating", "paused", "unknown"]
    is_cut_off: bool
    """The read may lack messages that it should hold."""


@dataclass(frozen=True)
class Evidence:
    """The request with its attachments, the reply and the receipt, by their file names."""

    files: dict[str, bytes]

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes them for this user alone, side by side, so that `relay verify` takes them."""
        files = {Path(folder, Path(name).name): content for name, content in self.files.items()}
        for file, content in files.items():
            if file.exists() and file.read_bytes() != content:
                raise FileExistsError(f"{file} holds something else; choose another folder")
        if set(Path(folder).glob("receipt-*.json")) - set(files):
            raise FileExistsError(f"{folder} holds another receipt; choose another folder")
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        for file, content in files.items():
            file.touch(mode=0o600)
            file.write_bytes(content)


def exchange_from(wire: Wire) -> Exchange:
    return Exchange(
        id=wire.exchange_id,
        binding=wire.binding,
        state=word(wire, "state", "EXCHANGE_STATE_"),
        delivery=word(wire, "delivery", "DELIVERY_"),
        reason=wire.reason,
        detail=wire.detail,
        remedy=wire.remedy,
        notes=tuple(wire.notes),
        missing_proof=tuple(wire.missing_proof),
        trace_id=wire.trace_id,
        receipt_sha256=wire.receipt_sha256 or None,
    )


def conversation_from(wire: Wire) -> Conversation:
    messages = (
        Message(it.id, word(it, "role", "ROLE_"), it.text, it.final_answer, it.cut_off)
        for it in wire.messages
    )
    return Conversation(tuple(messages), word(wire, "activity", "ACTIVITY_"), wire.cut_off)


def evidence_from(wire: Wire) -> Evidence:
    files = (wire.request, *wire.attachments, wire.response, wire.receipt)
    return Evidence({file.name: file.content for file in files if file.name})


def parts_after(before: tuple[LivePart, ...], update: Wire) -> tuple[LivePart, ...]:
    count = update.part_count
    parts = [*before[:count], *[LivePart("text", "")] * (count - len(before))]
    for change in update.changes:
        kept = "" if change.replace else parts[change.index].text
        parts[change.index] = LivePart(word(change, "kind", "LIVE_KIND_"), kept + change.text)
    return tuple(parts)
