"""The frames that the server sends over a socket or as server-sent events."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from threadkeep.objects import Message, OptionalDetail

WaitState = Literal["summarizing", "retrying", "thinking"]


class _Frame(BaseModel, json_schema_serialization_defaults_required=True):
    """A field with a default is always sent, and the schema says so."""


class MessageFrame(_Frame):
    """Insert this message, or replace the one with its `seq`."""

    type: Literal["message"] = "message"
    message: Message


class ReadyFrame(_Frame):
    """The replay is over."""

    type: Literal["ready"] = "ready"
    last_seq: int
    epoch: int


class DeltaFrame(_Frame):
    """Append `text` to a reply. `offset` is its length so far, in code points."""

    type: Literal["delta"] = "delta"
    seq: int
    offset: int
    text: str

    def follows(self, other: "DeltaFrame") -> bool:
        return (self.seq, self.offset) == (other.seq, other.offset + len(other.text))


class StatusFrame(_Frame):
    """Why a reply is waiting."""

    type: Literal["status"] = "status"
    seq: int
    state: WaitState
    activity: Literal["searching"] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="With `thinking`, while the model uses its memory tools.",
    )


class SummaryFrame(_Frame):
    """A new summary version exists."""

    type: Literal["summary"] = "summary"
    version: int
    through_seq: int


class ResetFrame(_Frame):
    """Drop all state. The last 50 messages and `ready` follow."""

    type: Literal["reset"] = "reset"
    epoch: int


class ErrorFrame(_Frame):
    """A frame was refused. The socket stays open."""

    type: Literal["error"] = "error"
    code: str
    message: str
    key: str | None = None
    detail: OptionalDetail = None


class PongFrame(_Frame):
    """The answer to `ping`."""

    type: Literal["pong"] = "pong"


ServerFrame = Annotated[
    MessageFrame | ReadyFrame | DeltaFrame | StatusFrame | SummaryFrame | ResetFrame | ErrorFrame | PongFrame,
    Field(discriminator="type"),
]
