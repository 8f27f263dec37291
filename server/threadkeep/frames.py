"""The frames that the server sends over a socket or as server-sent events."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from threadkeep.objects import Message

WaitState = Literal["summarizing", "retrying", "thinking"]


class MessageFrame(BaseModel):
    """Insert this message, or replace the one with its `seq`."""

    type: Literal["message"] = "message"
    message: Message


class ReadyFrame(BaseModel):
    """The replay is over."""

    type: Literal["ready"] = "ready"
    last_seq: int
    epoch: int


class DeltaFrame(BaseModel):
    """Append `text` to a reply. `offset` is its length so far, in code points."""

    type: Literal["delta"] = "delta"
    seq: int
    offset: int
    text: str


class StatusFrame(BaseModel):
    """Why a reply is waiting."""

    type: Literal["status"] = "status"
    seq: int
    state: WaitState


class SummaryFrame(BaseModel):
    """A new summary version exists."""

    type: Literal["summary"] = "summary"
    version: int
    through_seq: int


class ResetFrame(BaseModel):
    """Drop all state. The last 50 messages and `ready` follow."""

    type: Literal["reset"] = "reset"
    epoch: int


class ErrorFrame(BaseModel):
    """A frame was refused. The socket stays open."""

    type: Literal["error"] = "error"
    code: str
    message: str
    key: str | None = None


class PongFrame(BaseModel):
    """The answer to `ping`."""

    type: Literal["pong"] = "pong"


ServerFrame = Annotated[
    MessageFrame | ReadyFrame | DeltaFrame | StatusFrame | SummaryFrame | ResetFrame | ErrorFrame | PongFrame,
    Field(discriminator="type"),
]
