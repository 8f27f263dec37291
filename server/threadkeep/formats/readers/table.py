"""The formats. A new one is a module with these four names, and a line here. The first owner reads."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers import chatgpt, claude, openai, sharegpt, transcript
from threadkeep.store.transfer.archive_rows import FORMAT


class JsonFormat(Protocol):
    NAME: str
    TITLE: str

    def owns(self, record: Any) -> bool: ...

    def read(self, records: Iterable[Any], reading: Reading) -> Iterator[Chat]:
        """Gets a run of records that it owns, as a stream."""


class TextFormat(Protocol):
    NAME: str
    TITLE: str

    def owns(self, text: str) -> bool: ...

    def read(self, text: str, reading: Reading) -> Iterator[Chat]: ...


JSON_FORMATS: tuple[JsonFormat, ...] = (
    chatgpt,
    claude,
    sharegpt,
    openai,
)
TEXT_FORMATS: tuple[TextFormat, ...] = (transcript,)

TITLES = {each.NAME: each.TITLE for formats in (JSON_FORMATS, TEXT_FORMATS) for each in formats} | {
    FORMAT: FORMAT
}
"""What to call each `Chat.format` in front of people."""
