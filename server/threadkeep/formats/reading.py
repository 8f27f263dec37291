"""Finds the conversations in a file, whatever its format, and yields them one at a time."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import ZipInfo

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.formats.chats import Chat, Skipped
from threadkeep.formats.json_stream import ARRAY, records
from threadkeep.formats.transcript import read_transcript
from threadkeep.formats.vendors import Record, is_turn, read_record
from threadkeep.memory.documents.files import MEGABYTE, ZIP_SIGNATURES, check_encoding, decode, open_zip
from threadkeep.store.transfer.archive_rows import FORMAT

MAX_IMPORT_BYTES = 2048 * MEGABYTE
MAX_TRANSCRIPT_BYTES = 50 * MEGABYTE

_HEAD_BYTES = 4096
# "[Name]: text" opens with a bracket too.
_JSON_OPENING = re.compile(r'[\s\ufeff]*(\{|\[\s*([\[{\]"]|$|(\d+|null)\s*,))')
_VENDOR_FILE = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_READABLE_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", ".md")
_NOT_CHATS = (b"%PDF-", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"\xd0\xcf\x11\xe0")


@dataclass
class FileReader:
    """Blocking. Yields a `Chat` for a foreign conversation, and the record itself for one of our exports."""

    assistants: Sequence[str] = ()
    encoding: str | None = None
    skipped: Skipped = field(default_factory=Skipped)
    on_progress: Callable[[int, int], None] = lambda done_bytes, total_bytes: None

    def read(self, file: IO[bytes], name: str) -> Iterator[Chat | Record]:
        size = file.seek(0, io.SEEK_END)
        if size > MAX_IMPORT_BYTES:
            raise TooLargeError(f"An import may hold at most {MAX_IMPORT_BYTES // MEGABYTE:,} MB. Split it.")
        if not _head(file).startswith(ZIP_SIGNATURES):
            for found in self._read_plain(file, name):
                self.on_progress(file.tell(), size)
                yield found
            return
        with open_zip(file, max_bytes=MAX_IMPORT_BYTES) as archive:
            members = _chosen(archive.infolist())
            done, size = 0, sum(member.file_size for member in members)
            for member in members:
                with archive.open(member) as packed:
                    for found in self._read_plain(packed, member.filename):
                        self.on_progress(done + packed.tell(), size)
                        yield found
                done += member.file_size

    def _read_plain(self, file: IO[bytes], name: str) -> Iterator[Chat | Record]:
        head = _head(file)
        if not head.strip():
            raise InvalidRequestError("The file is empty. Export or save it again.")
        if head.startswith(_NOT_CHATS):
            raise InvalidRequestError(
                "The file is not a zip, JSON or plain text. Unpack it or save it as text. "
                "To let a conversation use a PDF, upload it as a document."
            )
        encoding = check_encoding(self.encoding or json.detect_encoding(head))
        if _JSON_OPENING.match(head.decode(encoding, errors="ignore")):
            text = io.TextIOWrapper(file, encoding)
            try:
                yield from self._read_records(records(text))
            finally:
                if not file.closed:
                    text.detach()  # Or the wrapper would close the caller's file.
            return
        data = file.read(MAX_TRANSCRIPT_BYTES + 1)
        if len(data) > MAX_TRANSCRIPT_BYTES:
            raise TooLargeError(
                f"A transcript may hold at most {MAX_TRANSCRIPT_BYTES // MEGABYTE} MB. Split it."
            )
        chat = read_transcript(decode(data, self.encoding), self.skipped, assistants=self.assistants)
        chat.title = chat.title or PurePosixPath(name).stem
        yield chat

    def _read_records(self, found: Iterable[Any]) -> Iterator[Chat | Record]:
        loose_turns = []
        for record in found:
            if is_turn(record):
                loose_turns.append(record)
            elif isinstance(record, dict) and record.get("format") == FORMAT:
                yield record
            elif chat := read_record(record, self.skipped):
                yield chat
            elif isinstance(record, dict) and isinstance(record.get("conversations"), ARRAY):
                yield from self._read_records(record["conversations"])
            else:
                self.skipped["entries in no known format"] += 1
        if chat := read_record(loose_turns, self.skipped):
            yield chat


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head


def _chosen(members: list[ZipInfo]) -> list[ZipInfo]:
    """A vendor's conversation files if there are any, since its other JSON is settings. Else all text."""
    paths = {
        member: path
        for member in sorted(members, key=lambda member: member.filename)
        if not member.is_dir() and not (path := PurePosixPath(member.filename)).name.startswith(".")
    }
    chosen = [member for member, path in paths.items() if _VENDOR_FILE.fullmatch(path.name)] or [
        member for member, path in paths.items() if path.suffix.lower() in _READABLE_SUFFIXES
    ]
    if not chosen:
        raise InvalidRequestError(
            "The zip holds no conversations.json, and no other JSON or text file. "
            "If it is a Word file, save it as plain text."
        )
    return chosen
