"""A turn as every transport hands it in, and where it belongs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from threadkeep.bodies import NewMessage, NewTurn, TurnOptions
from threadkeep.context import marking
from threadkeep.context.matching import Said, said_in
from threadkeep.context.pictures import ImageFile
from threadkeep.objects import ConversationSettings, Message, Role, ToolCall, Turn
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations.records import ConversationRecord

_HASHED_INLINE = 200
_AIDERS_CHORES = (
    "You are an expert software engineer that generates concise, one-line Git commit messages",
    "*Briefly* summarize this partial conversation about programming.",
)


class WithImages(NewMessage):
    """A user's message in a resent history. Its text may be blank."""

    images: list[str]
    """Their URLs in a prompt, until they are stored and have ids."""


class ErasedMessage(NewMessage):
    """Stands for a resent message that may be an erased one, or for its result, and keeps only its place."""

    @classmethod
    def of(cls, role: Role) -> "ErasedMessage":
        return cls.model_construct(role=role, content="")

    def at(self, seq: int, now: datetime) -> Message:
        return Message(seq=seq, role=self.role, content="", status="erased", created_at=now)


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
    is_whole: bool = False
    """The client says that it never leaves the first messages out."""
    _marks: dict[str | None, dict[int, int]] = field(default_factory=dict, init=False, compare=False)

    @property
    def begun(self) -> str:
        """A last message of the assistant's, which the reply is to go on from."""
        last = self.history[-1]
        return last.content if last.role == "assistant" and not last.tool_calls else ""

    @property
    def is_long(self) -> bool:
        """To hash it would hold up the event loop."""
        return len(self.history) > _HASHED_INLINE

    def joins_others_in(self, conversation: ConversationRecord) -> bool:
        return None not in (self.user, conversation.user) and self.user != conversation.user

    @property
    def is_a_chore(self) -> bool:
        """Open WebUI asks for a title, tags or the like, or aider for a commit message or a summary."""
        if len(self.history) != 1:
            return False
        text = self.history[0].content
        is_open_webuis = text.startswith("### Task:\n") and text.rstrip().endswith("\n</chat_history>")
        return is_open_webuis or (self.system or "").startswith(_AIDERS_CHORES)

    @cached_property
    def said(self) -> list[Said]:
        """Without `begun`."""
        return [
            said_in(each.role, each.content, each.calls, each.tool_call_id, images_of(each))
            for each in self.history[: -1 if self.begun else None]
        ]

    def said_with(self, reply: str, calls: Sequence[ToolCall] = ()) -> list[Said]:
        return [*self.said, said_in("assistant", reply, calls, None)]

    def marks(self, owner: str, user: str | None) -> dict[int, int]:
        """Kept, so that a long history can be hashed before the database is locked."""
        if user not in self._marks:
            self._marks[user] = marking.marks(
                owner, user, self.said_with(self.begun) if self.begun else self.said
            )
        return self._marks[user]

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
    notes: Sequence[NewMessage] = ()
    """Copies of those that a resent history cuts off, to be stored after `unseen`."""
    marks: Mapping[int, int] = field(default_factory=dict)
    """The hashes by which a later history finds these messages, by index in `unseen`."""
    content: str | None = None
    images: Sequence[str] = ()
    name: str | None = None
    pinned: bool = False
    answers: int | None = None
    """The stored message that a regenerated reply answers."""
    is_new: bool = False
    is_unnamed: bool = False
    """The conversation was made just now, and only the answer can tell the client of it."""
    is_the_users: bool = False
    """The conversation has no `user`, and is to have the request's."""
    asides: Sequence[str] = ()
    """Text of a resent history that is not stored as messages, and becomes the turn's passages."""
    continues: int | None = None
    """The reply that this one goes on from, and takes the place of."""
