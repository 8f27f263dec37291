"""Sums up what a file holds, for a look before it is stored."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from threadkeep.formats.readers.table import TITLES
from threadkeep.objects import ImportPreview, PreviewLine, Role, Speaker, storable

_LINES, _LINE_CHARS, _SPEAKERS = 5, 200, 100


class Said(Protocol):
    role: Role
    name: str | None
    content: str
    created_at: datetime


def take_in(
    preview: ImportPreview, format: str, title: str | None, messages: Iterable[Said], *, dated: bool
) -> None:
    """Adds one conversation. Unless it is `dated`, its times are only those of the import."""
    preview.formats.setdefault(format, TITLES.get(format, format))
    preview.conversations += 1
    if is_first := preview.conversations == 1:
        preview.title = title
    speakers = {(each.name, each.role): each for each in preview.speakers}
    for said in messages:
        preview.messages += 1
        if (said.name, said.role) not in speakers and len(speakers) < _SPEAKERS:
            speakers[said.name, said.role] = Speaker(name=said.name, role=said.role)
        if speaker := speakers.get((said.name, said.role)):
            speaker.messages += 1
        if dated:
            preview.first_at = min(preview.first_at or said.created_at, said.created_at)
            preview.last_at = max(preview.last_at or said.created_at, said.created_at)
        if is_first and len(preview.lines) < _LINES:
            moment = said.created_at if dated else None
            preview.lines.append(
                PreviewLine(role=said.role, name=said.name, content=_opening(said.content), created_at=moment)
            )
    preview.speakers = list(speakers.values())


def ask_for_assistant(preview: ImportPreview, names: Iterable[str]) -> None:
    preview.assistant_choices = [storable(name) for name in names][:_SPEAKERS]


def _opening(text: str) -> str:
    words = " ".join(text.lstrip()[: _LINE_CHARS * 4].split())
    return words if len(words) <= _LINE_CHARS else words[: _LINE_CHARS - 1] + "…"
