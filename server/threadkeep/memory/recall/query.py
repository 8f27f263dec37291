"""What a search is asked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Protocol

from threadkeep.context.history import HistoryMessage
from threadkeep.objects import RecallScope, SeqRange
from threadkeep.text.tokens import TokenCounter


class Searched(Protocol):
    """What recall needs to know of a conversation."""

    @property
    def number(self) -> int: ...
    @property
    def id(self) -> str: ...
    @property
    def owner(self) -> str: ...
    @property
    def user(self) -> str | None: ...
    @property
    def family(self) -> str: ...
    @property
    def summary_version(self) -> int: ...
    @property
    def epoch(self) -> int: ...


Passage = tuple[str, int, int]
"""A conversation, a `seq` and where in that message it starts; or a document, a position and 0."""


@dataclass(frozen=True, slots=True)
class Lookup:
    """What a model asks of its memory besides words. With no words, all that it names is read in order."""

    days: tuple[date, date] | None = None
    seqs: SeqRange | None = None
    conversation_id: str | None = None
    """Whose `seqs` they are, if not this conversation's."""
    seen: Collection[Passage] = ()
    """What it has been given already."""


@dataclass(slots=True)
class RecallQuery:
    conversation: Searched
    scope: RecallScope
    text: str | None
    """The current message, if the turn has one."""
    before_seq: int
    """This conversation's messages from here on are in the prompt already."""
    max_tokens: int
    count: TokenCounter
    recent: Sequence[HistoryMessage] = ()
    may_embed: bool = True
    max_quotations: int = 1000
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    """In the conversation's zone, which decides what day anything was said on."""
    documents: Collection[str] = ()
    """The ids of those to search. The prompt holds the others whole."""
    lookup: Lookup | None = None

    @property
    def wants_own_messages(self) -> bool:
        return self.scope != "off" and self.before_seq > 1

    @property
    def wanted_user(self) -> str | None:
        """The user whose other conversations are searched too."""
        return self.conversation.user if self.scope == "user" else None


@dataclass(frozen=True, slots=True)
class Meaning:
    """A question's embedding."""

    model: str
    embedding: Sequence[float]
    unembedded: set[str] = field(default_factory=set)
    """A search adds the ids of the conversations that it could not wholly compare with it."""
