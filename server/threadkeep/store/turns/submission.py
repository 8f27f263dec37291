"""A turn as every transport hands it in, and where it belongs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from threadkeep.bodies import NewMessage, NewTurn, TurnOptions
from threadkeep.context.matching import Said, said_in
from threadkeep.context.pictures import ImageFile
from threadkeep.objects import ConversationSettings, Message, Turn
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations.records import ConversationRecord


class WithImages(NewMessage):
    """A user's message in a resent history. Its text may be blank."""

    images: list[str]
    """Their URLs in a prompt, until they are stored and have ids."""


class ErasedResult(NewMessage):
    """Stands for a resent result whose call has been erased, and keeps only its place."""

    def at(self, seq: int, now: datetime) -> Message:
        return Message(seq=seq, role="tool", content="", status="erased", created_at=now)


def images_of(message: NewMessage) -> list[str]:
    return message.images if isinstance(message, WithImages) else []


@dataclass(frozen=True)
class Resent:
    """What a client that resends its history gives in place of a conversation's id."""

    name: str | None
    """The conversation's id or key, if the client gave one."""
    user: str | None
    system: str | None
    history: Sequence[NewMessage]
    """Never empty, and with no system message."""
    is_retry: bool
    files: Mapping[str, ImageFile] = field(default_factory=dict)
    """The images that came with their bytes, by their URL in a prompt."""

    @cached_property
    def said(self) -> list[Said]:
        return [
            said_in(each.role, each.content, each.calls, each.tool_call_id, images_of(each))
            for each in self.history
        ]

    @cached_property
    def call_ids(self) -> set[str]:
        return {id for each in self.said for id in each.ids}


@dataclass(frozen=True)
class Submission:
    actor: Actor
    target: str | Resent
    content: str | None
    options: TurnOptions
    key: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    settings: ConversationSettings = field(default_factory=ConversationSettings)
    """Changes to the conversation's, which outlast the turn."""
    output_limit: int | None = None
    """A vendor protocol's `max_tokens`, which becomes a setting once the model is known."""
    replaces: int | None = None
    epoch: int | None = None
    images: Sequence[str] = ()
    """Of the user's message, whose `content` may then be empty."""
    results: Sequence[NewMessage] = ()
    """Of the latest reply's calls. A resent history holds its own."""

    @classmethod
    def of(cls, actor: Actor, conversation_id: str, body: NewTurn) -> Self:
        said = (body.text, body.options, body.key, body.metadata)
        results = [each.as_message() for each in body.tool_results]
        return cls(
            actor,
            conversation_id,
            *said,
            replaces=body.replaces,
            epoch=body.epoch,
            images=body.images,
            results=results,
        )


@dataclass(frozen=True)
class Placement:
    """Where a submission goes in a locked conversation, and what of it is new there."""

    conversation: ConversationRecord
    earlier: Turn | None = None
    """Set if it repeats a turn that is stored, and then nothing else is."""
    system: str | None = None
    """The system prompt from this turn on."""
    rewind_to: int | None = None
    unseen: Sequence[NewMessage] = ()
    """Results, or messages from a resent history, to be stored ahead of the turn."""
    marks: Mapping[int, int] = field(default_factory=dict)
    """The hashes by which a later history finds these messages, by index in `unseen`."""
    content: str | None = None
    images: Sequence[str] = ()
    name: str | None = None
    pinned: bool = False
    answers: int | None = None
    """The stored message that a regenerated reply answers."""
    is_unnamed: bool = False
    """The conversation was made just now, and only the answer can tell the client of it."""
