"""Finds the conversations in a file, whatever its format, and yields them one at a time."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import ZipFile

from threadkeep.errors import InvalidRequestError, ThreadkeepError, TooLargeError
from threadkeep.formats.chats import Chat, Reading, Record, UnknownFormatError
from threadkeep.formats.json_stream import ARRAY, records
from threadkeep.formats.readers import transcript
from threadkeep.formats.readers.strangers import refuse_other_files, refuse_other_text
from threadkeep.formats.readers.table import JSON_FORMATS, TEXT_FORMATS, JsonFormat
from threadkeep.formats.readers.zips import chosen_members
from threadkeep.memory.documents.docx import docx_body, is_docx
from threadkeep.memory.documents.files import (
    MEGABYTE,
    ZIP_SIGNATURES,
    base_name,
    check_encoding,
    decode,
    detect_encoding,
    open_zip,
)
from threadkeep.store.transfer.archive_rows import FORMAT

MAX_IMPORT_BYTES = 2048 * MEGABYTE
MAX_TRANSCRIPT_BYTES = 50 * MEGABYTE

_HEAD_BYTES = 4096
# "[Name]: text" opens with a bracket too.
_JSON_OPENING = re.compile(r'[\s\ufeff]*(\{|\[\s*([\[{\]"]|$|(\d+|null)\s*,))')


@dataclass
class FileReader(Reading):
    """Blocking. Yields a `Chat` for a foreign conversation, and the record itself for one of our exports."""

    on_progress: Callable[[int, int], None] = lambda done_bytes, total_bytes: None
    _unpacked: int = field(default=0, init=False)
    """The bytes of the zips opened so far, those inside another among them."""

    def read(self, file: IO[bytes], name: str) -> Iterator[Chat | Record]:
        size, self._unpacked = file.seek(0, io.SEEK_END), 0
        if size > MAX_IMPORT_BYTES:
            raise TooLargeError(f"An import may hold at most {MAX_IMPORT_BYTES // MEGABYTE:,} MB. Split it.")
        if _head(file).startswith(ZIP_SIGNATURES):
            with open_zip(file, max_bytes=MAX_IMPORT_BYTES) as archive:
                if not is_docx(archive):
                    yield from self._read_zip(archive)
                    return
        for found in self._read_one(file, name):
            self.on_progress(file.tell(), size)
            yield found

    def _read_zip(self, archive: ZipFile) -> Iterator[Chat | Record]:
        """A bad member does not hold up the others: its error waits for the end."""
        self._count_unpacked(archive)
        members = chosen_members(archive, self.skipped)
        done, size = 0, sum(member.file_size for member in members)
        failed: ThreadkeepError | None = None
        unknown: list[UnknownFormatError] = []
        for member in members:
            try:
                with archive.open(member) as packed:
                    for found in self._read_one(packed, member.filename):
                        self.on_progress(done + packed.tell(), size)
                        yield found
            except UnknownFormatError as error:
                unknown.append(error.with_traceback(None))
            except InvalidRequestError as error:
                if len(members) > 1:
                    error.args = (f"{base_name(member.filename)}: {error}",)
                self.skipped["files in the zip that could not be read"] += 1
                failed = failed or error
            done += member.file_size
        if failed or len(unknown) == len(members):
            raise failed or unknown[0]
        self.skipped["files in the zip in no known format"] += len(unknown)

    def _read_one(self, file: IO[bytes], name: str) -> Iterator[Chat | Record]:
        head = _head(file)
        refuse_other_files(head)
        if head.startswith(ZIP_SIGNATURES):
            yield from self._read_text(self._word_text(_whole(file)), name)
            return
        encoding = check_encoding(self.encoding or json.detect_encoding(head))
        if _JSON_OPENING.match(head.decode(encoding, errors="ignore")):
            text = io.TextIOWrapper(file, encoding)
            try:
                yield from self._read_records(records(text))
            finally:
                if not file.closed:
                    text.detach()  # Or the wrapper would close the caller's file.
            return
        data = _whole(file)
        encoding = self.encoding or detect_encoding(data)
        if not (self.encoding or data.isascii() or encoding.startswith("utf")):
            self.assumed["encoding"] = encoding
        yield from self._read_text(decode(data, encoding), name)

    def _word_text(self, data: bytes) -> str:
        with open_zip(io.BytesIO(data), max_bytes=MAX_IMPORT_BYTES) as archive:
            if not is_docx(archive):
                raise UnknownFormatError("The zip holds another zip. Unpack it, and import that one.")
            self._count_unpacked(archive)
        return docx_body(data, max_text_bytes=MAX_TRANSCRIPT_BYTES)

    def _count_unpacked(self, archive: ZipFile) -> None:
        self._unpacked += sum(member.file_size for member in archive.infolist())
        if self._unpacked > MAX_IMPORT_BYTES:
            raise TooLargeError(
                f"The zip's files unpack to over {MAX_IMPORT_BYTES // MEGABYTE:,} MB. Split it."
            )

    def _read_text(self, text: str, name: str) -> Iterator[Chat]:
        format = next((each for each in TEXT_FORMATS if each.owns(text)), None)
        if format is None or format.NAME == transcript.NAME:
            refuse_other_text(text)
        if format is None:
            raise transcript.no_speakers()
        for number, chat in enumerate(format.read(text, self)):
            chat.title = chat.title or (None if chat.source_id else PurePosixPath(name).stem)
            if number == 0:
                chat.as_first_read = partial(transcript.as_first_read, text, self.assistants)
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


def _whole(file: IO[bytes]) -> bytes:
    data = file.read(MAX_TRANSCRIPT_BYTES + 1)
    if len(data) > MAX_TRANSCRIPT_BYTES:
        raise TooLargeError(
            f"A file that is not JSON may hold at most {MAX_TRANSCRIPT_BYTES // MEGABYTE} MB. Split it."
        )
    return data
