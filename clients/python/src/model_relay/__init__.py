"""Ask a model conversation that already exists, once, and get the reply to that very message.

>>> Client().ask("reviewer", "Is it safe?", id="review-42").text
"""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import (
    Cancelled,
    NoReply,
    NotSent,
    Pruned,
    Refused,
    RelayError,
    StillRunning,
    Unanswered,
    Uncertain,
    Unreachable,
)
from ._requests import AskOptions, Attachment
from ._results import Conversation, Evidence, Exchange, Live, LivePart, Message, Reply

__all__ = [
    "AskOptions",
    "AsyncClient",
    "Attachment",
    "Cancelled",
    "Client",
    "Conversation",
    "Evidence",
    "Exchange",
    "Live",
    "LivePart",
    "Message",
    "NoReply",
    "NotSent",
    "Pruned",
    "Refused",
    "RelayError",
    "Reply",
    "StillRunning",
    "Unanswered",
    "Uncertain",
    "Unreachable",
]
