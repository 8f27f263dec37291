"""Reads JSON or JSON Lines of any size in bounded memory.

The standard decoder does the parsing. Streaming parsers such as ijson fail on half a surrogate pair, which
real exports hold wherever a text was cut inside an emoji.
"""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.memory.documents.files import ENCODING_ADVICE, MEGABYTE

CHUNK_CHARS = MEGABYTE // 4
MAX_VALUE_CHARS = 64 * MEGABYTE

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
# This near the buffer's end, a fault or a number may only be a token that is cut in two.
_TOKEN_CHARS = 16


class Spool:
    """A JSON array that waits on disk. It can be read many times, by one reader at a time."""

    def __init__(self, file: IO[bytes], items: Iterator[Any]) -> None:
        self._file = file
        try:
            file.writelines(json.dumps(item).encode() + b"\n" for item in items)
        except RecursionError:
            raise _too_deep() from None

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        try:
            yield from map(json.loads, self._file)
        except RecursionError:
            raise _too_deep() from None


ARRAY = (list, Spool)


def records(text: IO[str]) -> Iterator[Any]:
    """Each top-level value, or each item of a top-level array.

    The arrays of a large top-level object come as spools, which last until the next record is asked for.
    """
    reader = _Reader(text)
    while first := reader.peek():
        if first == "[":
            yield from reader.items()
        elif first != "{":
            yield reader.value()
        elif (whole := reader.buffered_value()) is not _CUT:
            yield whole
        else:
            with ExitStack() as files:
                yield reader.spooled_object(files)


def _too_deep() -> InvalidRequestError:
    return InvalidRequestError(
        "The JSON is nested too deeply. If it is a long LibreChat chat, export it without `Recursive`."
    )


_CUT = object()


class _Reader:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._lines_before = 0
        self._ended = False

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if self._ended:
                return ""
            self._read_more()
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        self.peek()
        while (value := self.buffered_value()) is _CUT:
            self._read_more()
        return value

    def buffered_value(self) -> Any:
        try:
            value, end = _DECODER.raw_decode(self._buffer, self._at)
        except json.JSONDecodeError as error:
            if not self._ended and (error.msg.startswith("Unterminated") or self._near_end(error.pos)):
                return _CUT
            raise self._fault(error.pos) from None
        except RecursionError:
            raise _too_deep() from None
        except ValueError:
            raise self._fault(self._at) from None
        if not self._ended and self._near_end(end):
            return _CUT
        self._at = end
        return value

    def items(self) -> Iterator[Any]:
        return (self.value() for _ in self._entries("[", "]"))

    def spooled_object(self, files: ExitStack) -> dict[str, Any]:
        members: dict[str, Any] = {}
        spools = 0
        for _ in self._entries("{", "}"):
            if self.peek() != '"':
                raise self._fault(self._at)
            name = self.value()
            self._take(":")
            # No format has this many arrays, and each spool holds a file open.
            if self.peek() == "[" and (spools := spools + 1) <= 32:
                members[name] = Spool(files.enter_context(TemporaryFile()), self.items())  # noqa: SIM115
            else:
                members[name] = self.value()
        return members

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._take(",")
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._fault(self._at)
        self._at += 1

    def _near_end(self, position: int) -> bool:
        return position > len(self._buffer) - _TOKEN_CHARS

    def _read_more(self) -> None:
        """Doubles what is pending, so that parsing a long value again and again stays linear."""
        pending = self._buffer[self._at :]
        if len(pending) >= MAX_VALUE_CHARS:
            raise TooLargeError(
                f"The entry at line {self._line(self._at)} is over {MAX_VALUE_CHARS // MEGABYTE} MB. "
                "Split that conversation, or take it out."
            )
        try:
            more = self._text.read(min(max(CHUNK_CHARS, len(pending)), MAX_VALUE_CHARS - len(pending)))
        except UnicodeError:
            raise InvalidRequestError(f"The JSON is in an unexpected encoding. {ENCODING_ADVICE}") from None
        self._lines_before = self._line(self._at) - 1
        self._buffer, self._at, self._ended = pending + more, 0, not more

    def _line(self, position: int) -> int:
        return self._lines_before + self._buffer.count("\n", 0, position) + 1

    def _fault(self, position: int) -> InvalidRequestError:
        return InvalidRequestError(
            f"The JSON is broken or cut short at line {self._line(position)}. Mend it, or export it again."
        )
