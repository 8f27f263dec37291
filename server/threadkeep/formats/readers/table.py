"""The formats. A new one is a module with these four names, and a line here. The first owner reads."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers import (
    ai_studio,
    chatgpt,
    claude,
    gemini,
    gemini_html,
    grok,
    librechat,
    line,
    line_desktop,
    open_webui,
    openai,
    otter,
    sharegpt,
    sillytavern,
    spreadsheet,
    srt,
    stamped,
    teams,
    transcript,
    vtt,
    whatsapp,
)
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
    grok,
    gemini,
    ai_studio,
    open_webui,
    librechat,
    sharegpt,
    openai,
    sillytavern,
)
TEXT_FORMATS: tuple[TextFormat, ...] = (
    gemini_html,
    vtt,
    teams,
    srt,
    line,
    line_desktop,
    whatsapp,
    spreadsheet,
    stamped,
    otter,
    transcript,
)

TITLES = {each.NAME: each.TITLE for formats in (JSON_FORMATS, TEXT_FORMATS) for each in formats} | {
    FORMAT: FORMAT
}
"""What to call each `Chat.format` in front of people."""
