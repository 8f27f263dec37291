"""Stores the conversations and profiles of our own exports, once they have been verified."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.formats.chats import Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.storing import source_for
from threadkeep.memory.images import read_image
from threadkeep.objects import Conversation, Imported
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations.staging import swept_unless_revealed
from threadkeep.store.db.database import Database
from threadkeep.store.db.steps import in_steps, size_of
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


class Restorer:
    """For one file. Blocking. Notes in `outcome` what was there already, and the profiles."""

    def __init__(self, database: Database, actor: Actor, user: str | None, outcome: Imported) -> None:
        self._database = database
        self._write = database.write_and_wait
        self._actor = actor
        self._user = user
        self._outcome = outcome
        self._ids: dict[str, str] = {}
        """What the file's exported conversations are called here."""

    def store(self, record: Record) -> Conversation | None:
        header, origin = header_of(record)
        if is_profile(record):
            self._store_profile(record, header, origin)
            return None
        source = source_for(origin, self._user)
        known = self._database.read_and_wait(importing.find_imports, self._actor.owner, [source])
        if earlier := known.get(source):
            self._ids[header.id] = earlier
            self._outcome.existing.append(earlier)
            return None
        columns = header.model_dump() | {
            "user": self._user or header.user,
            "metadata": header.metadata or None,
        }
        conversation_id = self._write(importing.begin_import, self._actor.owner, source, columns)
        self._ids[header.id] = conversation_id
        with swept_unless_revealed(self._database, conversation_id):
            for row in rows_of(record, "images", ImageRow) if "images" in record else ():
                self._write(archive.write_image, conversation_id, self._actor.owner, row, _file_of(row))
            self._fill(conversation_id, record, SECTIONS)
            return self._write(importing.finish_import, conversation_id, self._actor, FORMAT)

    def _store_profile(self, record: Record, header: Header, origin: str) -> None:
        if not (user := self._user or header.user):
            raise _damaged("its profile names no user")
        with self._database.transaction(write=False) as connection:
            is_known = profiles.was_imported(connection, self._actor.owner, user, origin)
        if not is_known:
            said, fed = list(rows_of(record, "sayings", SayingRow)), list(rows_of(record, "fed", FedRow))
            if len({each.seq for each in said}) < len(said):
                raise _damaged("it holds one of its sayings twice")
            for saying in said:
                saying.source_id = self._ids.get(saying.source_id, saying.source_id)
            for cursor in fed:
                cursor.id = self._ids.get(cursor.id, cursor.id)
            columns = header.model_dump(exclude={"key", "title", "user", "metadata"}) | {"is_profile": True}
            staged = self._write(importing.begin_import, self._actor.owner, f"{origin}:{user}", columns)
            with swept_unless_revealed(self._database, staged):
                self._fill(staged, record, PROFILE_SECTIONS)
                self._write(profiles.give_profile, staged, self._actor, user, origin, said, fed)
        self._outcome.profiles.append(user)

    def _fill(self, conversation_id: str, record: Record, sections: Iterable[str]) -> None:
        """Writes an export's rows, and verifies them."""
        for name in sections:
            if name in NOT_IN_VERSION_1 and record.get("version") == 1:
                continue
            for batch in in_steps(rows_of(record, name, SECTIONS[name]), lambda row: size_of(vars(row))):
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


def header_of(record: Record) -> tuple[Header, str]:
    """And what tells this export from any other."""
    if record.get("version") not in range(1, VERSION + 1):
        raise InvalidRequestError("The export is from a newer threadkeep. Upgrade this one to read it.")
    header = _checked(Header, record.get("conversation"), "its conversation")
    return header, f"{FORMAT}:{hashlib.sha256(header.model_dump_json().encode()).hexdigest()[:32]}"


def is_profile(record: Record) -> bool:
    return "sayings" in record


def rows_of(record: Record, name: str, shape: type[M]) -> Iterator[M]:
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
