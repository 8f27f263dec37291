"""Stores the conversations found in a file. Each arrives whole or not at all."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO, TypeVar

from pydantic import BaseModel, ValidationError

from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.formats.chats import Chat, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.reading import FileReader
from threadkeep.memory.images import read_image
from threadkeep.objects import MAX_MESSAGE_BYTES, Conversation, Message, storable
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import staging
from threadkeep.store.conversations.messages import messages_at, new_row, title_from
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.db.steps import in_steps, size_of
from threadkeep.store.search.backlog import index_backlog
from threadkeep.store.transfer import archive, importing, profiles
from threadkeep.store.transfer.archive_rows import (
    FORMAT,
    NOT_IN_VERSION_1,
    PROFILE_SECTIONS,
    SECTIONS,
    VERSION,
    FedRow,
    Header,
    ImageRow,
    SayingRow,
)

M = TypeVar("M", bound=BaseModel)
# A character takes four bytes at most.
_PART_CHARS = MAX_MESSAGE_BYTES // 4
_MAX_TITLE_CHARS, _MAX_NAME_CHARS = 1000, 256


class Importer:
    """For one file. Blocking. `existing` and the reader's `skipped` say what was not added."""

    def __init__(self, database: Database, actor: Actor, reader: FileReader, user: str | None = None) -> None:
        self._database = database
        self._write = database.write_and_wait
        self._actor = actor
        self._reader = reader
        self._user = user
        self.existing: list[str] = []
        self.profiles: list[str] = []
        """The users whose profile the file held."""
        self._ids: dict[str, str] = {}
        """What the file's exported conversations are called here."""

    def run(self, file: IO[bytes], name: str) -> Iterator[Conversation]:
        """Yields each new conversation once it is stored."""
        staging.sweep(self._database)
        added = 0
        try:
            for found in self._reader.read(file, name):
                if made := self._store_chat(found) if isinstance(found, Chat) else self._store_export(found):
                    added += 1
                    index_backlog(self._database, made.id)
                    yield made
        except ThreadkeepError as error:
            if not added:
                raise
            raise type(error)(f"{error} The {added:,} conversations before that are imported.") from None
        if not (added or self.existing or self.profiles):
            causes = ", ".join(f"{what}: {count:,}" for what, count in (+self._reader.skipped).items())
            raise InvalidRequestError(
                f"The file holds no conversation with text ({causes or 'it has no entries'}). "
                "Import reads transcripts, and ChatGPT, Claude, ShareGPT, OpenAI and threadkeep files."
            )

    def _store_chat(self, chat: Chat) -> Conversation | None:
        messages = list(self._messages_of(chat))
        if not messages:
            self._reader.skipped["conversations with no text"] += 1
            return None
        source = self._source(chat.source())
        if earlier := self._find(source):
            if chat.source_id is None or self._continues(earlier, messages):
                self.existing.append(earlier)
                return None
            # The two have parted ways since, so this one is stored beside the other.
            return self._store_chat(replace(chat, source_id=None))
        title = storable(" ".join((chat.title or "").split()))[:_MAX_TITLE_CHARS]
        conversation_id = self._write(
            importing.begin_chat,
            self._actor.owner,
            source,
            chat.system and storable(chat.system),
            user=self._user,
            created_at=chat.created_at or messages[0].created_at,
            updated_at=messages[-1].created_at,
            last_seq=len(messages),
            **{"title": title} if title else title_from(messages),
        )
        with staging.swept_unless_revealed(self._database, conversation_id):
            rows = (new_row(conversation_id, message) for message in messages)
            staging.stage_messages(self._database, conversation_id, rows)
            return self._write(importing.finish_import, conversation_id, self._actor, chat.format)

    def _messages_of(self, chat: Chat) -> Iterator[Message]:
        """A message with no time borrows the one before."""
        times = (line.created_at for line in chat.lines)
        moment = chat.created_at or next(filter(None, times), None) or datetime.now(UTC)
        seq = 0
        for line in chat.lines:
            moment = line.created_at or moment
            text = storable(line.content)
            if not text.strip():
                self._reader.skipped["blank messages"] += 1
                continue
            parts = [text]
            if len(text.encode()) > MAX_MESSAGE_BYTES:
                self._reader.skipped["messages over 1 MB (kept, in parts)"] += 1
                parts = [text[start : start + _PART_CHARS] for start in range(0, len(text), _PART_CHARS)]
            name = storable(line.name or "").strip()[:_MAX_NAME_CHARS] or None
            for part in parts:
                seq += 1
                yield Message(
                    seq=seq, role=line.role, name=name, content=part, status="complete", created_at=moment
                )

    def _continues(self, conversation_id: str, messages: Sequence[Message]) -> bool:
        """Whether one of the two is the start of the other. If so, the stored one gets what it lacks."""
        with self._database.transaction(write=False) as connection:
            stored = get_conversation(connection, conversation_id).last_seq
            [last_shared] = messages_at(connection, conversation_id, [min(stored, len(messages))])
        if last_shared.status != "erased" and last_shared.content != messages[last_shared.seq - 1].content:
            return False
        if gained := messages[stored:]:
            importing.extend_chat(self._database, conversation_id, gained)
            self._reader.skipped["conversations imported before (their newer messages were added)"] += 1
        return True

    def _store_export(self, record: Record) -> Conversation | None:
        if record.get("version") not in range(1, VERSION + 1):
            raise InvalidRequestError("The export is from a newer threadkeep. Upgrade this one to read it.")
        header = _checked(Header, record.get("conversation"), "its conversation")
        origin = f"{FORMAT}:{hashlib.sha256(header.model_dump_json().encode()).hexdigest()[:32]}"
        if "sayings" in record:
            self._store_profile(record, header, origin)
            return None
        source = self._source(origin)
        if earlier := self._find(source):
            self._ids[header.id] = earlier
            self.existing.append(earlier)
            return None
        columns = header.model_dump() | {
            "user": self._user or header.user,
            "metadata": header.metadata or None,
        }
        conversation_id = self._write(importing.begin_import, self._actor.owner, source, columns)
        self._ids[header.id] = conversation_id
        with staging.swept_unless_revealed(self._database, conversation_id):
            for row in _rows(record, "images", ImageRow) if "images" in record else ():
                self._write(archive.write_image, conversation_id, self._actor.owner, row, _file_of(row))
            self._fill(conversation_id, record, SECTIONS)
            return self._write(importing.finish_import, conversation_id, self._actor, FORMAT)

    def _store_profile(self, record: Record, header: Header, origin: str) -> None:
        if not (user := self._user or header.user):
            raise _damaged("its profile names no user")
        with self._database.transaction(write=False) as connection:
            is_known = profiles.was_imported(connection, self._actor.owner, user, origin)
        if not is_known:
            said, fed = list(_rows(record, "sayings", SayingRow)), list(_rows(record, "fed", FedRow))
            if len({each.seq for each in said}) < len(said):
                raise _damaged("it holds one of its sayings twice")
            for saying in said:
                saying.source_id = self._ids.get(saying.source_id, saying.source_id)
            for cursor in fed:
                cursor.id = self._ids.get(cursor.id, cursor.id)
            columns = header.model_dump(exclude={"key", "title", "user", "metadata"}) | {"is_profile": True}
            staged = self._write(importing.begin_import, self._actor.owner, f"{origin}:{user}", columns)
            with staging.swept_unless_revealed(self._database, staged):
                self._fill(staged, record, PROFILE_SECTIONS)
                self._write(profiles.give_profile, staged, self._actor, user, origin, said, fed)
        self.profiles.append(user)

    def _fill(self, conversation_id: str, record: Record, sections: Iterable[str]) -> None:
        """Writes an export's rows, and verifies them."""
        for name in sections:
            if name in NOT_IN_VERSION_1 and record.get("version") == 1:
                continue
            for batch in in_steps(_rows(record, name, SECTIONS[name]), lambda row: size_of(vars(row))):
                self._write(archive.write_section, conversation_id, name, batch)
        self._write(archive.seal_summaries, conversation_id)
        if record.get("version") == 1:
            self._write(archive.upgrade_version_1, conversation_id)
        with self._database.transaction(write=False) as connection:
            strays = profiles.receipts_of_another_history(connection, conversation_id)
        for seqs in in_steps(strays, size_of):
            self._write(profiles.leave_behind, conversation_id, seqs)
        with self._database.transaction(write=False) as connection:
            faults = importing.faults_of_import(connection, conversation_id)
        if faults:
            raise _damaged(faults[0])

    def _source(self, source: str) -> str:
        """Two users may each bring the same file."""
        return f"{source}:{self._user}" if self._user else source

    def _find(self, source: str) -> str | None:
        with self._database.transaction(write=False) as connection:
            return importing.find_import(connection, self._actor.owner, source)


def _rows(record: Record, name: str, shape: type[M]) -> Iterator[M]:
    if not isinstance(rows := record.get(name), ARRAY):
        raise _damaged(f"it has no list of {name}")
    return (_checked(shape, row, f"entry {n} of its {name}") for n, row in enumerate(rows, 1))


def _file_of(row: ImageRow) -> ImageFile:
    try:
        return read_image(row.data)
    except ThreadkeepError:
        raise _damaged(f"image {row.id} is not one that could have been uploaded") from None


def _checked(shape: type[M], value: object, place: str) -> M:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        fields = error.errors()[0]["loc"]
        raise _damaged(
            f"{place} has a bad `{fields[0]}`" if fields else f"{place} is not an object"
        ) from None


def _damaged(cause: str) -> InvalidRequestError:
    return InvalidRequestError(f"The export is damaged or was edited: {cause}. Export it again.")
