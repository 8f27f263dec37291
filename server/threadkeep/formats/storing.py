"""Stores chats from other programs: many short ones in a transaction, and a long one in many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from threadkeep.formats.chats import Chat, Skipped
from threadkeep.objects import MAX_MESSAGE_BYTES, Conversation, Imported, Message, new_id, storable
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations.messages import messages_at, new_row, title_from
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.conversations.staging import stage_messages, swept_unless_revealed
from threadkeep.store.db import steps
from threadkeep.store.db.database import Database
from threadkeep.store.transfer import importing

_CHAT_ROWS = 10
"""A conversation takes about as long to store as this many messages."""
# A character takes four bytes at most.
_PART_CHARS = MAX_MESSAGE_BYTES // 4
_MAX_TITLE_CHARS, _MAX_NAME_CHARS = 1000, 256


@dataclass
class Draft:
    """A chat, with its messages as they would be stored."""

    chat: Chat
    messages: list[Message]
    sources: list[str]
    """What it is stored under, then what an earlier version would have stored it under."""

    @classmethod
    def of(cls, chat: Chat, user: str | None, skipped: Skipped) -> "Draft":
        return cls(chat, list(_messages_of(chat, skipped)), _sources(chat, user))

    @property
    def title(self) -> str:
        return storable(" ".join((self.chat.title or "").split()))[:_MAX_TITLE_CHARS]

    @cached_property
    def share(self) -> float:
        """Of what one transaction may write."""
        size = steps.size_of([self.chat.system, *(message.content for message in self.messages)])
        return max((_CHAT_ROWS + len(self.messages)) / steps.STEP_ROWS, size / steps.STEP_BYTES)


class Storer:
    """For one file. Blocking. Notes in `outcome` the chats that were there already."""

    def __init__(self, database: Database, actor: Actor, user: str | None, outcome: Imported) -> None:
        self._database = database
        self._write = database.write_and_wait
        self._actor = actor
        self._user = user
        self._outcome = outcome

    def store(self, drafts: Sequence[Draft]) -> list[Conversation]:
        """They must fit one step, or be only one, and no two may share a source."""
        new = [self._new_chat(draft) for draft in self.unknown(drafts, extend=True)]
        if not new:
            return []
        if len(drafts) > 1 or drafts[0].share <= 1:
            return self._write(importing.add_chats, self._actor, new)
        conversation_id = self._write(importing.begin_chat, self._actor.owner, chat := new[0])
        with swept_unless_revealed(self._database, conversation_id):
            stage_messages(self._database, conversation_id, chat.rows)
            return [self._write(importing.finish_import, conversation_id, self._actor, chat.format)]

    def unknown(self, drafts: Sequence[Draft], *, extend: bool) -> Iterator[Draft]:
        """Those that need a conversation. With `extend`, the others' newer messages are stored."""
        sources = [source for draft in drafts for source in draft.sources]
        known = self._database.read_and_wait(importing.find_imports, self._actor.owner, sources)
        parted = set()
        for draft in drafts:
            earlier = next(filter(None, map(known.get, draft.sources)), None)
            if earlier is None:
                yield draft
            elif draft.chat.source_id is None or self._continues(earlier, draft, extend):
                self._outcome.existing.append(earlier)
            else:
                # The two have parted ways since, so this one is stored beside the other.
                chat = replace(draft.chat, source_id=None)
                beside = Draft(chat, draft.messages, _sources(chat, self._user))
                if beside.sources[0] not in parted:
                    parted.add(beside.sources[0])
                    yield from self.unknown([beside], extend=extend)

    def _continues(self, conversation_id: str, draft: Draft, extend: bool) -> bool:
        """Whether one of the two is the start of the other."""
        messages = draft.messages
        with self._database.transaction(write=False) as connection:
            stored = get_conversation(connection, conversation_id).last_seq
            [last_shared] = messages_at(connection, conversation_id, [min(stored, len(messages))])
        if last_shared.status != "erased" and last_shared.content != messages[last_shared.seq - 1].content:
            as_first_read = (storable(line.as_first_read) for line in draft.chat.lines if line.as_first_read)
            if last_shared.content not in as_first_read:
                return False
        if gained := messages[stored:]:
            if extend:
                importing.extend_chat(self._database, conversation_id, gained)
            self._outcome.extended.append(conversation_id)
        return True

    def _new_chat(self, draft: Draft) -> importing.NewChat:
        chat, messages, conversation_id = draft.chat, draft.messages, new_id("c")
        columns = {
            "id": conversation_id,
            "source": draft.sources[0],
            "user": self._user,
            "created_at": chat.created_at or messages[0].created_at,
            "updated_at": messages[-1].created_at,
            "last_seq": len(messages),
            "title": draft.title or None,
            "title_seq": None,
        }
        if not columns["title"]:
            columns |= title_from(messages)
        rows = [new_row(conversation_id, message) for message in messages]
        return importing.NewChat(chat.format, columns, chat.system and storable(chat.system), rows)


def source_for(source: str, user: str | None) -> str:
    """Two users may each bring the same file."""
    return f"{source}:{user}" if user else source


def _sources(chat: Chat, user: str | None) -> list[str]:
    return [source_for(source, user) for source in (chat.source(), chat.former_source()) if source]


def _messages_of(chat: Chat, skipped: Skipped) -> Iterator[Message]:
    """A message with no time borrows the one before."""
    times = (line.created_at for line in chat.lines)
    moment = chat.created_at or next(filter(None, times), None) or datetime.now(UTC)
    seq = 0
    for line in chat.lines:
        moment = line.created_at or moment
        text = storable(line.content)
        if not text or text.isspace():
            skipped["blank messages"] += 1
            continue
        parts = [text]
        if len(text) > _PART_CHARS and len(text.encode()) > MAX_MESSAGE_BYTES:
            skipped["messages over 1 MB (kept, in parts)"] += 1
            parts = [text[start : start + _PART_CHARS] for start in range(0, len(text), _PART_CHARS)]
        name = line.name and storable(line.name).strip()[:_MAX_NAME_CHARS]
        for part in parts:
            seq += 1
            yield Message(
                seq=seq, role=line.role, name=name or None, content=part, status="complete", created_at=moment
            )
