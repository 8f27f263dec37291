"""Writes a conversation as JSON, which is complete and imports again, or as Markdown; and a person's zip."""

import csv
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from io import TextIOWrapper
from typing import IO, TYPE_CHECKING, Any, Literal
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from pydantic_core import to_json

from threadkeep.context.pictures import marked
from threadkeep.errors import NotFoundError, UnavailableError
from threadkeep.formats.markup import block, inline
from threadkeep.logs import log
from threadkeep.objects import Summary
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.usage import UsageFilter, usage_totals
from threadkeep.store.conversations.records import (
    ConversationRecord,
    conversation_ids,
    find_profile,
    get_conversation,
)
from threadkeep.store.db.database import Database
from threadkeep.store.summaries.reads import get_summary
from threadkeep.store.transfer.archive import LOGS, read_images, read_log, read_section
from threadkeep.store.transfer.archive_rows import (
    EXPORTED_SECTIONS,
    FORMAT,
    PROFILE_SECTIONS,
    VERSION,
    Header,
)
from threadkeep.store.transfer.profiles import read_fed, read_sayings

if TYPE_CHECKING:
    from sqlalchemy import Connection

ExportFormat = Literal["json", "markdown"]
Rows = Iterator[dict[str, Any]]


def write_export(
    database: Database, conversation_id: str, actor: Actor | None, format: ExportFormat, file: IO[bytes]
) -> None:
    """Blocking. With no actor, the operator asked for it from the command line."""
    with database.transaction(write=False) as connection:
        conversation = get_conversation(connection, conversation_id, actor.owner if actor else None)
        sections = _sections(connection, conversation_id)
        if format == "json":
            file.writelines(_json(conversation, sections))
        else:
            summary = get_summary(connection, conversation_id, None)
            file.writelines(part.encode() for part in _markdown(conversation, summary, sections["messages"]))
    _record(database, file, actor or Actor(conversation.owner), conversation_id, format=format)


def write_person(database: Database, actor: Actor, user: str, file: IO[bytes]) -> None:
    """A zip: each conversation and the profile as JSON, and their events and usage as CSV. Blocking."""
    with database.transaction(write=False) as connection:
        ids = conversation_ids(connection, owner=actor.owner, user=user)
        has_profile = find_profile(connection, actor.owner, user) is not None
        has_usage = bool(usage_totals(connection, UsageFilter(actor.owner, user=user)))
    if not (ids or has_profile or has_usage):
        raise NotFoundError("Nothing is held on this user. List the users to check the name.")
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for number, id in enumerate(ids, 1):
            # One transaction each, since a long read keeps erasures from scrubbing the log.
            with database.transaction(write=False) as connection, suppress(NotFoundError):
                conversation = get_conversation(connection, id)
                sections = _sections(connection, id)
                # Numbered, so that an import stores each after those that it forked from or recalled.
                with _member(archive, f"conversations/{number:06}-{id}.json") as member:
                    member.writelines(_json(conversation, sections))
        with database.transaction(write=False) as connection:
            if profile := find_profile(connection, actor.owner, user):
                sections = {name: read_section(connection, profile.id, name) for name in PROFILE_SECTIONS}
                sections |= {
                    "sayings": read_sayings(connection, profile),
                    "fed": read_fed(connection, profile),
                }
                with _member(archive, "profile.json") as member:
                    member.writelines(_json(profile, sections))
        for name in LOGS:
            with (
                database.transaction(write=False) as connection,
                TextIOWrapper(_member(archive, f"{name}.csv"), "utf-8", newline="") as text,
            ):
                rows = read_log(connection, actor.owner, user, name)
                csv.writer(text).writerows(map(_cell, row) for row in rows)
    _record(database, file, actor, None, format="zip", conversations=len(ids))


def _record(database: Database, file: IO[bytes], actor: Actor, id: str | None, **details: object) -> None:
    """A full disk must keep nobody from getting their data out, so then a log line stands for the Event."""
    file.flush()
    try:
        database.write_and_wait(record_event, actor, "export", id, **details)
    except UnavailableError:
        log.warning("export_not_recorded", conversation=id, key_id=actor.key_id)


def _sections(connection: "Connection", conversation_id: str) -> dict[str, Rows]:
    sections = {name: read_section(connection, conversation_id, name) for name in EXPORTED_SECTIONS}
    return sections | {"images": read_images(connection, conversation_id)}


def _member(archive: ZipFile, name: str) -> IO[bytes]:
    entry = ZipInfo(name, time.gmtime()[:6])
    entry.compress_type = ZIP_DEFLATED
    return archive.open(entry, "w", force_zip64=True)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return to_json(value).decode()
    return value.isoformat() if isinstance(value, datetime) else value


def _json(conversation: ConversationRecord, sections: Mapping[str, Rows]) -> Iterator[bytes]:
    """One row a line."""
    header = {name: getattr(conversation, name) for name in Header.model_fields}
    yield b'{"format":"%s","version":%d,\n"conversation":%s' % (FORMAT.encode(), VERSION, to_json(header))
    for name, rows in sections.items():
        yield b',\n"%s":[' % name.encode()
        for place, row in enumerate(rows):
            yield (b",\n" if place else b"\n") + to_json(row)
        yield b"]"
    yield b"}\n"


def _markdown(conversation: ConversationRecord, summary: Summary, messages: Rows) -> Iterator[str]:
    yield f"# {inline(conversation.title or 'Untitled conversation')}\n"
    if conversation.system:
        yield f"\n## System prompt\n\n{block(conversation.system)}"
    if summary.statements:
        yield f"\n## Summary\n\nVersion {summary.version}, through message {summary.through_seq}.\n\n"
    for each in summary.statements:
        notes = [*(f"message {seq}" for seq in each.sources), *["unsupported"] * (not each.supported)]
        yield f"- {each.kind}: {inline(each.text)}" + (f" ({', '.join(notes)})\n" if notes else "\n")
    yield "\n## Messages\n"
    for row in messages:
        if not row["retired"]:
            status = "" if row["status"] == "complete" else f", {row['status']}"
            speaker = inline(row["name"] or row["role"])
            if row["tool_call_id"]:
                speaker += (
                    f", {'error from' if row['is_error'] else 'result of'} {inline(row['tool_call_id'])}"
                )
            yield f"\n### {row['seq']}. {speaker} ({row['created_at']:%Y-%m-%d %H:%M} UTC{status})\n"
            text = marked(row["content"], row["images"])
            yield text and f"\n{block(text)}"
            for call in row["tool_calls"] or ():
                yield f"\nCalls {inline(call['name'])} as {inline(call['id'])}:\n\n{block(call['arguments'])}"
