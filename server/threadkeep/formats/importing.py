"""Imports a file, or tells what that would do. Each conversation arrives whole or not at all."""

from collections.abc import Iterator
from typing import IO

from threadkeep.errors import InvalidRequestError, ThreadkeepError, TooLargeError
from threadkeep.formats.chats import Chat, Record, UnclearAssistantError
from threadkeep.formats.previewing import ask_for_assistant, take_in
from threadkeep.formats.reading import FileReader
from threadkeep.formats.restoring import Restorer, header_of, is_profile, rows_of
from threadkeep.formats.storing import Draft, Storer, source_for
from threadkeep.objects import Conversation, Imported, ImportPreview
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import staging
from threadkeep.store.db.database import Database
from threadkeep.store.search.backlog import index_backlog
from threadkeep.store.transfer import importing
from threadkeep.store.transfer.archive_rows import FORMAT, MessageRow

_INDEXED_AT_ONCE = 1000
"""Messages. A search that comes before the rest are indexed waits for them."""
_EXTENDED = "conversations imported before (their newer messages were added)"


class Importer:
    """For one file, once. Blocking."""

    def __init__(self, database: Database, actor: Actor, reader: FileReader, user: str | None = None) -> None:
        self._database = database
        self._actor = actor
        self._reader = reader
        self._user = user
        self._outcome = Imported(data=[])
        self._storer = Storer(database, actor, user, self._outcome)
        self._restorer = Restorer(database, actor, user, self._outcome)
        self._messages = 0
        self.unindexed: list[str] = []
        """The conversations that the caller should have indexed next, so that no search has to."""

    @property
    def outcome(self) -> Imported:
        """So far."""
        reader, outcome = self._reader, self._outcome
        reader.skipped[_EXTENDED] = len(outcome.extended)
        outcome.skipped, outcome.assumed, outcome.notes = dict(+reader.skipped), reader.assumed, reader.notes
        return outcome

    def run(self, file: IO[bytes], name: str) -> Iterator[Conversation]:
        """Yields each new conversation once it is stored."""
        staging.sweep(self._database)
        outcome = self._outcome
        try:
            for found in self._read(file, name):
                stored = (
                    self._storer.store(found) if isinstance(found, list) else [self._restorer.store(found)]
                )
                made = [each for each in stored if each]
                outcome.data += made
                self._index(made)
                yield from made
        except ThreadkeepError as error:
            if added := len(outcome.data):
                error.args = (f"{error} The conversations before that are imported ({added:,}).",)
            raise
        self.unindexed += outcome.extended
        if not (outcome.data or outcome.existing or outcome.profiles):
            raise self._nothing_found()

    def preview(self, file: IO[bytes], name: str) -> Imported:
        """Stores nothing."""
        preview = self._outcome.preview = ImportPreview()
        try:
            for found in self._read(file, name):
                if isinstance(found, list):
                    preview.new += sum(1 for _ in self._storer.unknown(found, extend=False))
                    for draft in found:
                        _show(preview, draft)
                else:
                    self._show_export(preview, found)
        except UnclearAssistantError as unclear:
            if unclear.chat:
                _show(preview, Draft.of(unclear.chat, self._user, self._reader.skipped))
            preview.new += 1
            ask_for_assistant(preview, unclear.speakers)
        except (InvalidRequestError, TooLargeError) as error:
            if not preview.conversations:
                raise
            preview.fault = error.message
        if not (preview.new or self._outcome.existing or self._outcome.profiles):
            raise self._nothing_found()
        return self.outcome

    def index(self, conversation_id: str) -> None:
        index_backlog(self._database, conversation_id)

    def _read(self, file: IO[bytes], name: str) -> Iterator[list[Draft] | Record]:
        """Our own exports one by one, and other chats in groups that one transaction can store."""
        group: dict[str, Draft] = {}
        share = 0.0
        try:
            for found in self._reader.read(file, name):
                draft = Draft.of(found, self._user, self._reader.skipped) if isinstance(found, Chat) else None
                if draft and not draft.messages:
                    self._reader.skipped["conversations with no text"] += 1
                    continue
                if group and (not draft or draft.sources[0] in group or share + draft.share > 1):
                    yield list(group.values())
                    group, share = {}, 0
                if draft:
                    group[draft.sources[0]] = draft
                    share += draft.share
                elif not isinstance(found, Chat):
                    yield found
        except ThreadkeepError:
            # Those before a break in the file are kept.
            if group:
                yield list(group.values())
            raise
        if group:
            yield list(group.values())

    def _index(self, made: list[Conversation]) -> None:
        for conversation in made:
            self._messages += conversation.last_seq
            # Any turn of a user's may recall from all of their conversations, and would have to wait.
            if conversation.user or self._messages <= _INDEXED_AT_ONCE:
                self.index(conversation.id)
            else:
                self.unindexed.append(conversation.id)

    def _show_export(self, preview: ImportPreview, record: Record) -> None:
        header, origin = header_of(record)
        if is_profile(record):
            preview.formats.setdefault(FORMAT, FORMAT)
            self._outcome.profiles += filter(None, [self._user or header.user])
            return
        sources = [source_for(origin, self._user)]
        known = self._database.read_and_wait(importing.find_imports, self._actor.owner, sources)
        self._outcome.existing += known.values()
        preview.new += not known
        live = (row for row in rows_of(record, "messages", MessageRow) if row.content and not row.retired)
        take_in(preview, FORMAT, header.title, live, dated=True)

    def _nothing_found(self) -> InvalidRequestError:
        causes = ", ".join(f"{what}: {count:,}" for what, count in (+self._reader.skipped).items())
        return InvalidRequestError(
            f"The file holds no conversation with text ({causes or 'it has no entries'}). "
            "Import reads transcripts, and the exports of assistants, messengers and meeting programs."
        )


def _show(preview: ImportPreview, draft: Draft) -> None:
    chat = draft.chat
    dated = bool(chat.created_at) or any(line.created_at for line in chat.lines)
    take_in(preview, chat.format, draft.title or None, draft.messages, dated=dated)
