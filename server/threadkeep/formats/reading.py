"""Finds the conversations in a file, whatever its format, and yields them one at a time."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import ZipInfo

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.formats.chats import Chat, Reading, Record
from threadkeep.formats.json_stream import ARRAY, records
from threadkeep.formats.readers.table import JSON_FORMATS, TEXT_FORMATS, JsonFormat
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
class FileReader(Reading):
    """Blocking. Yields a `Chat` for a foreign conversation, and the record itself for one of our exports."""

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
        whole = decode(data, self.encoding)
        for chat in next(each for each in TEXT_FORMATS if each.owns(whole)).read(whole, self):
            chat.title = chat.title or PurePosixPath(name).stem
            yield chat

    def _read_records(self, found: Iterable[Any]) -> Iterator[Chat | Record]:
        for format, run in groupby(self._owned(found), itemgetter(0)):
            owned = map(itemgetter(1), run)
            yield from format.read(owned, self) if format else owned

    def _owned(self, found: Iterable[Any]) -> Iterator[tuple[JsonFormat | None, Any]]:
        """Each record with its format, which is None for our own. Shapes tell them apart, not file names."""
        for record in found:
            if isinstance(record, dict) and record.get("format") == FORMAT:
                yield None, record
            elif format := next((each for each in JSON_FORMATS if each.owns(record)), None):
                yield format, record
            elif isinstance(record, dict) and isinstance(record.get("conversations"), ARRAY):
                yield from self._owned(record["conversations"])
            else:
                self.skipped["entries in no known format"] += 1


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
